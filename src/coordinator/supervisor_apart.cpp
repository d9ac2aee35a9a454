// What the supervisor does for tasks that do not need one another.
#include "coordinator/supervisor.hpp"
#include "staging/job_files.hpp"

namespace muster {
namespace {

bool is_left(const Status::Task& task) { return task.state() <= Status::Task::RUNNING; }

}  // namespace

// Such tasks have no results, so the job can also do without the last slot once its ending is decided.
bool Supervisor::can_spare(uint32_t slot) const {
  if (!apart_) return false;
  for (size_t task = 0; task < tasks_.size(); ++task) {
    if (gang_.tasks[task].slot != slot && is_left(tasks_[task])) return true;
  }
  return verdict_.has_value();
}

bool Supervisor::advance_apart() {
  if (is_due(goal_deadline_)) {
    goal_deadline_.reset();
    for (uint32_t slot = 0; slot < seats_.size(); ++slot) {
      if (seats_[slot].agent || !seats_[slot].allocation) continue;
      lose(slot, {fmt("it had not started after {}", format_duration(start_timeout()))});
    }
  }
  if (!verdict_) {
    if (std::ranges::any_of(tasks_, is_left)) return false;
    const auto finding = find_root_cause(exits_);
    decide(finding ? verdict_from(*finding)
                   : Verdict{Status::FAILED, exit_code::own_fault, cause_from({"all its tasks have ended"})});
  }
  for (Seat& seat : seats_) {
    if (!seat.agent || seat.parted_at) vacate(seat);
  }
  command(Orders::STOP, Duration(job_.grace_ms()));
  return true;
}

}  // namespace muster
