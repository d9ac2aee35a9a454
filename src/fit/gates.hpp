#pragma once

#include "fit/simulator.hpp"

namespace muster::fit {

// For a framework that runs operations side by side: how many of the first actions must be over before each may start.
// Whatever then overlaps stays within `limit`, which is no less than the forecast's peak. So the order binds only where
// memory is tight.
std::vector<Id> find_gates(const Forecast& forecast, uint64_t limit);

}  // namespace muster::fit
