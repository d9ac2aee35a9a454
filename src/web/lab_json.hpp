#pragma once

#include "web/lab_requests.hpp"

// The lab's answers, as docs/web-api.md has them.
namespace muster::web {

json::object lab_json(infer::Lab& lab);
json::object run_json(const infer::Lab::Experiment& asked, const infer::Lab::Outcome& outcome, const infer::Feed& feed,
                      Devices devices);
json::object preview_json(const infer::Lab::Preview& preview, const infer::Feed& feed, Devices devices);
json::object graph_json(std::span<const infer::RanNode> nodes, Devices devices);

}  // namespace muster::web
