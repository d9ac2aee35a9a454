#pragma once

#include "fit/simulator.hpp"

namespace muster::fit {

struct Problem {
  Graph graph;
  Link link;
  uint64_t budget = 0;
  uint32_t headroom_percent = 0;  // Of the budget, left for what no model here foresees.
  bool pooled = false;            // The allocator leaves holes; see pool.hpp.

  uint64_t limit() const { return budget - budget / 100 * headroom_percent; }
};

struct Plan {
  Actions actions;
  Forecast before;  // In the framework's own order, with nothing evicted.
  Forecast after;
  uint64_t peak_before = 0;  // These two are as the allocator will count.
  uint64_t peak_after = 0;
  std::vector<Id> gates;  // See gates.hpp.
};

// The fastest plan that it finds, checked by the simulator. It refuses only a budget that its leanest plan does not
// meet, and names the one that it does.
Result<Plan> make_plan(const Problem& problem);

// Fails unless the actions compute the step within the budget.
Result<Plan> check_plan(const Problem& problem, Actions actions);

}  // namespace muster::fit
