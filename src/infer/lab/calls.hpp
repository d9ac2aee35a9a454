#pragma once

#include "base/loop.hpp"
#include "infer/cluster_spec.hpp"
#include "infer/scheduler.hpp"

namespace muster::infer {

// Requests to workers, each with one outcome: its reply, the loss of a device that it needs, or the end of its time.
class Calls {
 public:
  // Far above any of the fleet's, which shares the workers and passes over replies for these.
  static constexpr uint32_t first_replica = 1U << 20;

  struct Route {
    uint32_t task = 0;
    uint32_t replica = first_replica;
    std::vector<uint32_t> needs;  // Devices, besides the task.
  };

  using Heard = std::function<void(Result<model::Reply>)>;

  Calls(Loop& loop, std::function<void(Mail)> send) : loop_(loop), send_(std::move(send)) {}

  // A reply with a fault is an error. `heard` is never called from within this.
  void ask(Route route, model::Request request, Heard heard, Duration patience = std::chrono::minutes(5));
  void hear(const Mail& mail);
  void lose(uint32_t device, const Error& reason);

 private:
  struct Pending {
    Route route;
    Heard heard;
    Loop::Watch patience;
  };

  void settle(uint64_t id, Result<model::Reply> outcome);

  Loop& loop_;
  std::function<void(Mail)> send_;
  std::map<uint64_t, Pending> pending_;
  uint64_t next_id_ = 1;
};

}  // namespace muster::infer
