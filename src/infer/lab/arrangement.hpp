#pragma once

#include "infer/lab/devices.hpp"
#include "infer/lab/ran_graph.hpp"
#include "infer/replication.hpp"

namespace muster::infer {

// What copies of the model are made from.
struct Blueprint {
  const SavedModel& model;
  std::string folder;  // Where the tasks find it.
  const Feed& feed;
};

// A copy of the model on each device that is up, in one kind of replication and with one set of placements.
struct Arrangement {
  struct Key {
    bool in_graph = false;
    std::vector<std::string> placements;
    std::vector<uint32_t> devices;

    bool operator==(const Key&) const = default;
  };

  struct Seat {
    Calls::Route route;
    bool is_on_server = false;
    bool is_joined = false;
    Trace trace;  // Of its first computation.
    // TensorFlow plans anew for each set of feeds. This is the threshold's, as it last ran.
    std::optional<std::vector<std::string>> warm_for;

    model::Request request_for(const Piece& row, const model::Probe& threshold) const;
  };

  struct Session {
    uint32_t first_device = 0;
    model::Setup setup;
  };

  // It takes a replica's number for each device, from `first_replica` on. In-graph, each must have its server.
  static Result<Arrangement> make(const Blueprint& blueprint, Key key, std::span<const LabDevice> devices,
                                  uint32_t first_replica);

  Key key;
  std::map<uint32_t, Seat> seats;  // By device.
  std::vector<Session> unopened;
};

}  // namespace muster::infer
