#include "infer/lab/arrangement.hpp"

#include "infer/lab/instruments.hpp"

namespace muster::infer {

Result<Arrangement> Arrangement::make(const Blueprint& blueprint, Key key, std::span<const LabDevice> devices,
                                      uint32_t first_replica) {
  Replication::Wishes wishes{.in_graph = key.in_graph, .placements = key.placements};
  std::vector<std::string> tasks;
  std::vector<std::string> addresses;
  for (const uint32_t number : key.devices) {
    const LabDevice& device = devices[number];
    (device.is_task ? tasks : wishes.servers).push_back(device.name);
    if (device.is_task) addresses.push_back(device.server);
  }
  const auto replication =
      TRY(Replication::make(wishes, tasks, blueprint.model, blueprint.folder, {&blueprint.feed, 1}));
  const std::string views = key.in_graph ? "" : make_views(blueprint.feed).graph;
  Arrangement made{.key = std::move(key)};
  const std::span<const uint32_t> chosen = made.key.devices;
  for (uint32_t task = 0; task < tasks.size(); ++task) {
    for (auto& [holder, first, setup] : replication.sessions_of(task, addresses)) {
      const bool is_on_server = !setup.server.empty();
      const bool is_joined = is_on_server && join_runs(setup, blueprint.feed);
      setup.preparation += views;
      const std::vector members(std::from_range, chosen.subspan(first, std::max<size_t>(setup.devices.size(), 1)));
      for (uint32_t replica = first_replica + first; const uint32_t device : members) {
        made.seats[device] = {{chosen[holder], replica++, members}, is_on_server, is_joined, {device, members}};
      }
      made.unopened.emplace_back(members.front(), std::move(setup));
    }
  }
  return made;
}

model::Request Arrangement::Seat::request_for(const Piece& row, const model::Probe& threshold) const {
  model::Request request{.subject = model::Subject::probe, .pieces = {row}, .probes = {threshold, {}}};
  if (!is_joined || row.entry != model::Entry::image) return request;
  request.pieces.front().entry = model::Entry::none;
  request.pieces.front().call = joined_call;
  std::ranges::reverse(request.probes);
  request.probes[model::inferring].fetches = {std::string(clock_node)};
  return request;
}

}  // namespace muster::infer
