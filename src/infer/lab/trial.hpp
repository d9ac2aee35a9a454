#pragma once

#include "infer/lab/arrangement.hpp"

namespace muster::infer {

// One row's way to a device and back, in seconds from the trial's start. What the three spans leave of it is transfer.
struct Computation {
  struct Span {
    Seconds start = 0;
    Seconds length = 0;
  };

  std::optional<uint32_t> device;  // Nothing if none was left to take it.
  Seconds sent = 0;
  Seconds received = 0;
  Span waiting;
  Span preparing;
  Span computing;
  Piece answer;              // Or its error.
  bool is_answered = false;  // Otherwise its device failed.

  // Lays the worker's account between `sent` and `received`, however far the clocks have drifted.
  void take_times(const model::Reply& reply, Seconds clock_offset);
};

// Computes one row many times over, each in a request of its own, and times each.
class Trial : public std::enable_shared_from_this<Trial> {
 public:
  struct Plan {
    Piece row;
    model::Probe threshold;
    std::optional<Policy> policy;  // Shares `total` as `map` would. Without it, `counts` is by device.
    uint32_t total = 0;
    std::vector<uint32_t> counts;
  };

  struct Handlers {
    std::function<void(uint32_t device, const Error&)> faulted;
    std::function<void(std::vector<Computation>)> done;
  };

  Trial(Calls& calls, const LabDevices& devices, std::shared_ptr<const Arrangement> arrangement, Plan plan,
        Handlers handlers);

  // It keeps itself alive from then on.
  void start();

 private:
  void dispatch();
  void send(const Scheduler::Batch& batch);
  void hear(const Scheduler::Batch& batch, Seconds sent, Result<model::Reply> reply);
  void drop(uint32_t device, const Error& reason);

  Calls& calls_;
  const LabDevices& devices_;
  std::shared_ptr<const Arrangement> arrangement_;
  Plan plan_;  // Its counts are of what is still to be sent.
  Handlers handlers_;
  std::optional<Scheduler> scheduler_;
  std::vector<uint32_t> flying_;  // By device.
  std::map<uint32_t, std::string> losses_;
  std::vector<Computation> finished_;
  Seconds started_at_ = 0;
};

}  // namespace muster::infer
