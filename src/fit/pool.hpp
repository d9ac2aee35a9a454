#pragma once

#include "fit/graph.hpp"

namespace muster::fit {

struct PoolUse {
  uint64_t peak = 0;    // In blocks that are given out, which is what the allocator reports.
  uint64_t extent = 0;  // With the holes between them: the smallest pool in which nothing fails.
};

// Replays actions that the simulator has passed in a best-fit pool like TensorFlow's, which never moves a block. Under
// any seed but zero, some operations write over an input that they are the last to read, as TensorFlow's do.
PoolUse replay_in_pool(const Graph& graph, const Actions& actions, uint32_t seed = 0);

// One such choice moves every later hole. So this is the middle peak and the worst extent of several replays.
PoolUse use_of_pool(const Graph& graph, const Actions& actions);

}  // namespace muster::fit
