#include "fit/gates.hpp"

namespace muster::fit {

// At worst, all since the gate have taken their memory and none has given any back.
std::vector<Id> find_gates(const Forecast& forecast, uint64_t limit) {
  std::vector<Id> gates;
  Id gate = 0;
  uint64_t taken = 0;
  for (const Forecast::Demand& demand : forecast.demands) {
    taken += demand.takes;
    while (forecast.demands[gate].held + taken > limit) taken -= forecast.demands[gate++].takes;
    gates.push_back(gate);
  }
  return gates;
}

}  // namespace muster::fit
