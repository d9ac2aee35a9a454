#pragma once

#include "agent/task_group.hpp"

namespace muster {

// Logs what each running task uses. The readings grow further apart with time, so a long job's log stays small.
class UsageMeter {
 public:
  // `report` has the latest readings of the GPUs.
  UsageMeter(Loop& loop, const TaskGroup& tasks, const Report& report, std::function<void(const Log&)> wrote);

 private:
  void await_reading();
  void take_reading();

  Loop& loop_;
  const TaskGroup& tasks_;
  const Report& report_;
  std::function<void(const Log&)> wrote_;
  Duration started_at_ = steady_time();
  Duration read_at_ = started_at_;
  std::map<uint32_t, uint64_t> busy_ticks_;  // By task.
  Loop::Watch timer_;
};

}  // namespace muster
