// What the supervisor does when the engine is about to take its nodes back.
#include "coordinator/supervisor.hpp"
#include "staging/job_files.hpp"

namespace muster {

void Supervisor::on(const event::OutOfTime& warning) {
  if (!verdict_ || verdict_->may_restart) decide({Status::FAILED, exit_code::out_of_time, cause_from(warning.reason)});
}

void Supervisor::on(const event::Evicted& evicted) {
  // The other half is for saving the tasks' files.
  if (!hurry_at_) hurry_at_ = now_ + evicted.notice / 2;
  interrupt();
}

void Supervisor::interrupt() {
  if (std::exchange(evicted_, true)) return;
  if (verdict_ && !will_restart()) {
    // Tasks get the engine's signal directly, so their exits, even with 0, can arrive before word of it.
    const bool by_tasks = verdict_->may_restart || verdict_->phase == Status::SUCCEEDED;
    if (!by_tasks || is_due(decided_at_ + settling)) return;
  }
  blames_task_ = false;
  verdict_ = {.phase = Status::FAILED,
              .exit_code = exit_code::own_fault,
              .cause = cause_from({"the cluster took its nodes back"}),
              .interrupts = true};
  actions_.emplace_back(action::Note{"the cluster is taking the nodes back; saving the tasks' files"});
}

BundleRef Supervisor::saved_before(uint32_t slot) const {
  const std::string task = gang_.tasks[gang_.slots[slot].tasks.front()].name();
  const auto found = std::ranges::find(before_.results(), task, &Status::Results::task);
  return found == before_.results().end() ? BundleRef() : found->bundle();
}

}  // namespace muster
