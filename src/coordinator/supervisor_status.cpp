// How the supervisor's state reads to a user.
#include "coordinator/supervisor.hpp"

namespace muster {
namespace {

bool awaits_grant(const Seat& seat) { return seat.host.empty() && !seat.agent; }

}  // namespace

Status::Phase Supervisor::phase() const {
  if (ended_) return verdict_->phase;
  switch (orders_.goal()) {
    case Orders::PREPARE:
      return std::ranges::any_of(seats_, awaits_grant) ? Status::ALLOCATING : Status::PREPARING;
    case Orders::RUN:
      return Status::RUNNING;
    case Orders::SAVE:
      return Status::SAVING;
    default:
      return Status::STOPPING;
  }
}

std::string Supervisor::describe_wait() const {
  if (const auto missing = std::ranges::find_if(seats_, awaits_grant); missing != seats_.end()) {
    return fmt("waiting for {} for {}{}{}", describe_resources(gang_.slots[missing - seats_.begin()].resources),
               name_tasks(gang_, seats_, awaits_grant), waiting_reason_.empty() ? "" : "; ", waiting_reason_);
  }
  if (const auto tasks = name_tasks(gang_, seats_, [](const Seat& seat) { return !seat.agent; }); !tasks.empty()) {
    return fmt("waiting for the agents of {} to call in", tasks);
  }
  if (std::string wait = describe_gpu_wait(); !wait.empty()) return wait;
  if (!shipped_) return "waiting for the upload";
  const auto is_busy = [&](const Seat& seat) { return !seat.has_reached(Report::READY, orders_.attempt()); };
  return fmt("setting up {}", name_tasks(gang_, seats_, is_busy));
}

Status Supervisor::status() const {
  Status status;
  status.set_phase(phase());
  status.set_attempt(orders_.attempt());
  if (orders_.goal() == Orders::PREPARE) status.set_detail(describe_wait());
  const auto addresses = addresses_of(seats_);
  for (size_t number = 0; number < tasks_.size(); ++number) {
    Status::Task& task = *status.add_tasks() = tasks_[number];
    task.set_name(gang_.tasks[number].name());
    task.set_host(seats_[gang_.tasks[number].slot].host);
    task.set_address(addresses[gang_.tasks[number].slot]);
    for (const TaskGpu& gpu : seats_[gang_.tasks[number].slot].report.gpus()) {
      if (gpu.task() == number) *task.add_gpus() = gpu;
    }
  }
  if (!ended_) return status;

  status.set_exit_code(verdict_->exit_code);
  if (verdict_->phase == Status::FAILED) *status.mutable_cause() = verdict_->cause;
  for (size_t slot = 0; slot < seats_.size(); ++slot) {
    BundleRef saved = seats_[slot].report.has_results() ? seats_[slot].report.results() : saved_before(slot);
    if (saved.tree().empty()) continue;
    Status::Results& results = *status.add_results();
    results.set_task(gang_.tasks[gang_.slots[slot].tasks.front()].name());
    *results.mutable_bundle() = std::move(saved);
  }
  return status;
}

}  // namespace muster
