#pragma once

#include <set>

#include "base/loop.hpp"
#include "infer/cluster_spec.hpp"
#include "infer/replication.hpp"
#include "infer/scheduler.hpp"

namespace muster::infer {

struct Sharing {
  Policy policy = Policy::fastest;
  std::map<std::string, uint32_t> quotas;  // By a device's name or host.
  uint32_t most_rows = 512;                // In a batch. Larger ones were no faster, and hold more memory.
};

// The shell around the scheduler: it sets the devices up, sends them rows, and hands on each row's answer once.
class Fleet {
 public:
  struct Device {
    enum class State { absent, starting, up, failed };

    std::string name;
    std::string host;
    State state = State::absent;
    Seconds round_trip = 0;
    uint64_t rows = 0;  // Whose answers counted.
    uint64_t batches = 0;
    Seconds prepare_time = 0;
    Seconds model_time = 0;

    uint64_t asked = 0;  // The id of the request that its start waits for.
    Seconds asked_at = 0;
    uint32_t pings = 0;
  };

  struct Handlers {
    std::function<void(Mail)> send;
    std::function<void(const std::string&)> noted;
    std::function<void(Error)> failed;  // No device is left, or a quota names none.
  };

  Fleet(Loop& loop, Replication replication, Sharing sharing, Handlers handlers);

  void receive(const Mail& mail);
  void show(const Status& status);

  // Returns the number of its first row. The rows are sent on the loop's next turn, with any others by then.
  uint64_t submit(Piece piece);
  std::function<void(uint64_t first, Piece)> answered;  // In any order.

  const std::vector<Device>& devices() const { return devices_; }
  bool is_ready() const { return std::ranges::contains(devices_, Device::State::up, &Device::state); }
  size_t held_bytes() const { return held_bytes_; }
  size_t answer_row_bytes() const { return answer_row_bytes_; }  // The most so far.

 private:
  struct Held {
    Piece piece;
    uint32_t unanswered = 0;
  };

  void set_up(uint32_t task);
  void ask(uint32_t device, model::Subject subject);
  void hear(model::Reply reply);
  void take_answer(uint32_t device, model::Reply reply);
  void lose(uint32_t device, Device::State state, std::string_view reason);
  void check_quotas();
  void plan_soon();
  void plan();
  // Calls `visit` for each held piece's part of the batch.
  void for_parts(const Scheduler::Batch& batch, const std::function<void(Held&, uint32_t, uint32_t)>& visit);

  Loop& loop_;
  Replication replication_;
  Sharing sharing_;
  Handlers handlers_;
  Scheduler scheduler_;
  RollCall roll_call_;
  std::vector<Device> devices_;
  uint64_t next_question_ = 1;

  std::map<uint64_t, Held> held_;  // By first row.
  std::multiset<size_t> row_sizes_;
  uint64_t submitted_ = 0;
  size_t held_bytes_ = 0;
  size_t answer_row_bytes_ = 0;
  bool will_plan_ = false;
  Loop::Watch ticker_;
};

Seconds precise_time();

}  // namespace muster::infer
