#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

namespace muster::infer {

using Seconds = double;

enum class Policy {
  fastest,      // By each device's measured speed, so that all finish together.
  round_robin,  // A batch each, in turn.
  nearest,      // All to the device with the shortest round trip.
  assigned,     // Each its quota of rows, in turn.
};

// Decides which device gets which rows, from events and the time, and does no I/O. Rows are numbered as they are
// supplied. A row may be sent more than once, but exactly one of its answers counts. Devices answer in order.
class Scheduler {
 public:
  struct Batch {
    uint64_t id = 0;
    uint32_t device = 0;
    uint64_t first = 0;
    uint32_t rows = 0;
  };

  Scheduler(Policy policy, uint32_t devices) : policy_(policy), devices_(devices) {}

  void supply(uint64_t rows);

  // All but `fastest` start only when each device has either joined or left. One that left may join again.
  void join(uint32_t device, Seconds round_trip, uint32_t quota = 1);
  void leave(uint32_t device);

  // What to send now, in batches of at most `most_rows`. Call it after each event, and now and then for stragglers.
  std::vector<Batch> plan(Seconds now, uint32_t most_rows);

  // The batch, if this answer counts. `compute` is the device's own account of its time.
  std::optional<Batch> finish(uint32_t device, uint64_t id, Seconds compute, Seconds now);

 private:
  struct Flight {
    Batch batch;
    Seconds sent = 0;
    bool counts = true;  // Not once a copy has been answered, and never for a trial.
  };

  struct Device {
    enum class State { expected, up, down };

    State state = State::expected;
    Seconds round_trip = 0;
    uint32_t quota = 0;
    std::deque<Flight> flights;

    // Sums over its answers, in which the older ones fade.
    Seconds busy = 0;
    double rows = 0;
    uint32_t answers = 0;
    uint32_t largest = 0;
    Seconds answered_at = 0;

    bool is_up() const { return state == State::up; }
    // The first answer is no guide, as it includes one-time work.
    bool is_measured() const { return is_up() && answers >= 2; }
    Seconds per_row() const { return answers >= 2 ? busy / rows : 0; }
    uint32_t batch_size(uint32_t most_rows) const;
    // When the first `count` flights should have been answered.
    Seconds due(size_t count, Seconds now) const;
    // When another batch would be answered, if it took no time.
    Seconds free_at(Seconds now) const;
  };

  void send(uint32_t device, Flight flight);
  void send_waiting(uint32_t device, uint64_t rows);
  bool share_by_speed();
  Seconds common_finish() const;
  void send_trials();
  void repeat_stragglers();
  bool take_turn();
  std::optional<uint32_t> choose_for_turn();

  Policy policy_;
  std::vector<Device> devices_;
  std::map<uint64_t, uint64_t> waiting_;  // Ranges that no device has, as first and end.
  uint64_t waiting_rows_ = 0;
  uint64_t supplied_ = 0;
  uint64_t next_id_ = 1;
  uint32_t turn_ = 0;
  uint32_t taken_in_turn_ = 0;

  // Of the current call to `plan`.
  Seconds now_ = 0;
  uint32_t most_rows_ = 1;
  std::vector<Batch> planned_;
};

}  // namespace muster::infer
