#include "coordinator/roster.hpp"

#include "base/text.hpp"

namespace muster {
namespace {

constexpr size_t most_names = 4;

bool is_loopback(std::string_view address) { return address.starts_with("127.") || address == "::1"; }

}  // namespace

std::vector<std::string> addresses_of(const std::vector<Seat>& seats) {
  // An agent beside the coordinator may have reached it by loopback. Its peers know that host as the coordinator's.
  const auto is_outside = [](const Seat& seat) { return seat.agent && !is_loopback(seat.agent->address); };
  const auto outsider = std::ranges::find_if(seats, is_outside);
  std::vector<std::string> addresses;
  for (const Seat& seat : seats) {
    std::string& address = addresses.emplace_back(seat.agent ? seat.agent->address : "");
    if (is_loopback(address) && outsider != seats.end()) address = outsider->agent->coordinator_address;
  }
  return addresses;
}

Wiring wire_up(const Gang& gang, const std::vector<Seat>& seats) {
  const auto addresses = addresses_of(seats);
  Wiring wiring;
  for (size_t slot = 0; slot < seats.size(); ++slot) {
    wiring.add_hosts(addresses[slot]);
    for (size_t task = 0; task < gang.slots[slot].tasks.size(); ++task)
      wiring.add_ports(seats[slot].report.ports(task));
  }
  const size_t spare = gang.slots.front().tasks.size();
  wiring.set_torch_port(seats.front().report.ports(spare));
  wiring.set_jax_port(seats.front().report.ports(spare + 1));
  return wiring;
}

std::string name_tasks(const Gang& gang, const std::vector<Seat>& seats,
                       const std::function<bool(const Seat&)>& wanted) {
  std::vector<std::string> names;
  size_t more = 0;
  for (const Task& task : gang.tasks) {
    if (!wanted(seats[task.slot])) continue;
    if (names.size() < most_names) {
      names.push_back(task.name());
    } else {
      ++more;
    }
  }
  return join(names, ", ") + (more == 0 ? "" : fmt(" and {} more", more));
}

}  // namespace muster
