#pragma once

#include <set>

#include "infer/feed.hpp"
#include "job/gang.hpp"

namespace muster::infer {

// Which copies of the model there are, and in which sessions. The devices are the job's tasks and then `servers`.
class Replication {
 public:
  struct Wishes {
    bool in_graph = false;
    std::vector<std::string> servers;     // "host:port" of TensorFlow servers that run already.
    std::vector<std::string> placements;  // "PATTERN=DEVICE"
  };

  // Held by one task, for the devices from `first_device` on.
  struct Session {
    uint32_t task = 0;
    uint32_t first_device = 0;
    model::Setup setup;
  };

  // `folder` is where the tasks find the model. Only the first feed may have steps.
  static Result<Replication> make(const Wishes& wishes, const Gang& gang, const SavedModel& model, std::string folder,
                                  std::span<const Feed> feeds);

  // For some of a job's tasks, by name. They are numbered anew.
  static Result<Replication> make(const Wishes& wishes, std::vector<std::string> tasks, const SavedModel& model,
                                  std::string folder, std::span<const Feed> feeds);

  bool is_in_graph() const { return in_graph_; }
  const std::vector<std::string>& devices() const { return devices_; }
  uint32_t tasks() const { return tasks_; }

  // The task through which a device is reached.
  uint32_t task_of(uint32_t device) const { return in_graph_ || device >= tasks_ ? 0 : device; }

  // In-graph, this needs the address of each task's server.
  std::vector<Session> sessions_of(uint32_t task, std::span<const std::string> addresses) const;

 private:
  Result<> place(std::span<const std::string> placements);
  Result<std::string> device_name(const std::string& given) const;

  bool in_graph_ = false;
  bool is_placed_ = false;
  uint32_t tasks_ = 0;
  std::vector<std::string> devices_;
  model::Setup common_;
  std::string graph_;
};

// The names of a GraphDef's nodes that a placement can move.
std::set<std::string> movable_nodes(const std::string& graph);

// The place among a session's servers of the one that has this TensorFlow device.
std::optional<uint32_t> server_of(std::string_view device);

}  // namespace muster::infer
