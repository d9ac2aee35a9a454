#pragma once

#include "infer/lab/lab.hpp"
#include "web/exchange.hpp"

// The bodies of the lab's requests.
namespace muster::web {

constexpr std::array<std::string_view, 2> replication_names{"between-graph", "in-graph"};
constexpr std::array<std::string_view, 3> policy_names{"fastest", "round-robin", "nearest"};  // By infer::Policy.

using Devices = std::span<const infer::LabDevice>;

Result<infer::Lab::Input> read_input(const Request& request, const infer::Feed& feed);
Result<infer::Lab::Experiment> read_experiment(const Request& request, const infer::Feed& feed, Devices devices);
Result<uint32_t> read_device(const Request& request, Devices devices);

}  // namespace muster::web
