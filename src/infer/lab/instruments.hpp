#pragma once

#include "infer/feed.hpp"

// What the lab adds to a graph.
namespace muster::infer {

struct Views {
  std::string graph;                 // To go after the preparation's.
  std::vector<std::string> fetches;  // For each stage, its shape and then a small PNG file of it.
};

Views make_views(const Feed& feed);

constexpr std::string_view clock_scope = "muster_clock";

// The device's time as an image arrives, once it is prepared, and once the model has answered.
constexpr std::string_view clock_node = "muster_clock/times";
constexpr uint32_t joined_call = 1;

// For a session on servers, where each run costs several messages between them. It leads the prepared image straight
// into the model, and adds the call that takes an image file, and the clock. False if the steps leave the shape open.
bool join_runs(model::Setup& setup, const Feed& feed);

}  // namespace muster::infer
