#pragma once

#include <set>

#include "infer/lab/calls.hpp"

namespace muster::infer {

struct LabDevice {
  enum class State { starting, up, lost };

  struct Ping {
    Seconds round_trip = 0;
    Seconds clock_offset = 0;  // Added to the worker's time, it gives ours.
  };

  std::string name;
  bool is_task = true;  // Otherwise a TensorFlow server that ran already.
  State state = State::starting;
  std::string loss;  // A clause that names it.
  std::string host;
  std::string address;
  std::string server;  // "host:port", once it runs a TensorFlow server.
  std::string gpu;
  std::optional<model::Machine> machine;
  std::optional<double> speed;  // Computations a second.
  std::deque<Ping> pings;       // The latest few.

  bool is_up() const { return state == State::up; }
  std::optional<Ping> best_ping() const;
};

// Knows which devices answer, what they are and how far away. They are the job's tasks, and then the servers.
class LabDevices {
 public:
  LabDevices(Loop& loop, Calls& calls, const Gang& gang, std::span<const std::string> servers);

  void receive(const Mail& mail);
  void show(const Status& status);

  // The workers are pinged for some seconds after each call, and left in peace otherwise.
  void attend();
  void lose(uint32_t device, std::string_view reason);

  std::vector<LabDevice> all;
  std::function<void(uint32_t device)> lost;

 private:
  struct Line {
    bool is_open = false;
    uint64_t memory_limit = 0;
  };

  void ping(uint32_t number);

  Calls& calls_;
  std::vector<Line> lines_;  // By task.
  std::set<uint32_t> pinging_;
  std::optional<Duration> attended_at_;
  Loop::Watch ticker_;
};

}  // namespace muster::infer
