#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.hpp"

// A training step, as the planner sees it.
namespace muster::fit {

// An index into the graph's buffers or operations.
using Id = uint32_t;

// One allocation, written once. A tensor and all its views are one buffer, and to read a view is to read the buffer.
struct Buffer {
  uint64_t size = 0;
  bool pinned = false;  // Something outside the graph holds it, so it stays until its last use.
  bool result = false;  // It must be on the device when the step ends.
};

struct Operation {
  std::string name;
  std::vector<Id> inputs;
  std::vector<Id> outputs;
  std::vector<Id> after;  // Operations that must have run, besides those that make its inputs.
  double seconds = 0;
  uint64_t scratch = 0;    // Held only while it runs.
  bool repeatable = true;  // Running it again gives the same outputs, and has no other effect.
};

struct Graph {
  std::vector<Buffer> buffers;
  std::vector<Operation> operations;  // In the framework's own order.
  uint64_t resident = 0;              // On the device throughout, and in no buffer: weights, their state, the batch.
};

// The way to wherever buffers are swapped. It carries one at a time, while the device computes.
struct Link {
  double out_speed = 1;  // Bytes a second.
  double in_speed = 1;
  double latency = 0;  // Seconds for each transfer.
  double burden = 0;   // The share of a transfer's time that is lost to computing, as where both use the same cores.

  double seconds_out(uint64_t size) const { return latency + static_cast<double>(size) / out_speed; }
  double seconds_in(uint64_t size) const { return latency + static_cast<double>(size) / in_speed; }
};

struct Action {
  enum class Kind : uint8_t {
    run,       // An output that is on the device already is made again and thrown away.
    swap_out,  // Starts a copy, which lasts until the step ends.
    drop,      // Frees a buffer, once it is no longer being copied.
    swap_in,   // Allocates a buffer and starts to fill it. Whatever reads it waits.
  };

  Kind kind;
  Id subject;  // An operation for `run`, else a buffer.

  bool operator==(const Action&) const = default;
};

// Memory changes only at an action, so a plan's peak does not depend on how fast anything turns out to be.
using Actions = std::vector<Action>;

// Everything else here takes a graph that has passed.
Result<> check_graph(const Graph& graph);

}  // namespace muster::fit
