#pragma once

#include "fit/graph.hpp"

namespace muster::fit {

struct Forecast {
  struct Moment {
    double seconds;
    uint64_t bytes;  // Held from then on.
  };

  struct Demand {
    uint64_t held;  // When an action starts.
    uint64_t takes;
  };

  uint64_t peak = 0;
  double seconds = 0;
  size_t swapped = 0;  // Buffers.
  uint64_t swapped_bytes = 0;
  size_t recomputed = 0;  // Runs beyond each operation's first.
  uint64_t recomputed_bytes = 0;
  std::vector<Moment> memory;
  std::vector<Demand> demands;  // By action.
};

// Fails unless the actions compute the whole step, and leave its results on the device and nothing else.
Result<Forecast> simulate(const Graph& graph, const Link& link, const Actions& actions);

}  // namespace muster::fit
