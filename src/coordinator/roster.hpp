#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "coordinator/events.hpp"
#include "job/gang.hpp"

namespace muster {

// Who fills one slot.
struct Seat {
  std::optional<AllocationId> allocation;  // Nothing while it is neither asked for nor held.
  std::string host;                        // Once granted.
  std::optional<event::Joined> agent;      // Once it has joined.
  std::optional<Duration> parted_at;
  Report report;

  bool has_reached(Report::Stage stage, uint32_t attempt) const {
    return report.attempt() == attempt && report.stage() >= stage;
  }
};

// The IP address by which the others reach each seat. Empty for one whose agent has not joined.
std::vector<std::string> addresses_of(const std::vector<Seat>& seats);

// From seats that are all ready.
Wiring wire_up(const Gang& gang, const std::vector<Seat>& seats);

// Names the tasks of the first few seats that `wanted` picks: "worker-1, worker-2 and 5 more".
std::string name_tasks(const Gang& gang, const std::vector<Seat>& seats,
                       const std::function<bool(const Seat&)>& wanted);

}  // namespace muster
