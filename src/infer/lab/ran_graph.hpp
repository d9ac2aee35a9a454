#pragma once

#include <array>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace muster::infer {

// What TensorFlow reported of one computation on one copy of the model.
struct Trace {
  uint32_t copy = 0;                // The device whose copy it is.
  std::vector<uint32_t> servers;    // The device of each of its session's servers.
  std::array<std::string, 2> runs;  // A RunMetadata, by model::Run.
};

// An operation that ran, after TensorFlow's optimisations.
struct RanNode {
  std::string name;  // As in the model, and so as a placement matches it.
  std::string operation;
  uint32_t copy = 0;
  uint32_t device = 0;
  std::string processor;  // "CPU:0"
  bool is_movable = false;
  std::set<size_t> inputs;
};

// Joins the devices' parts and the two runs. Constants are left out, and so is whatever only passes a value on.
std::vector<RanNode> join_traces(std::span<const Trace> traces, const std::set<std::string>& movable);

}  // namespace muster::infer
