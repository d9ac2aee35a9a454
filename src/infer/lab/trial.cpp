#include "infer/lab/trial.hpp"

#include "infer/fleet.hpp"

namespace muster::infer {
namespace {

constexpr uint32_t most_flying = 2;  // As in the scheduler: one travels while another is computed.

}  // namespace

void Computation::take_times(const model::Reply& reply, Seconds clock_offset) {
  const model::Finding& second = reply.findings.at(model::inferring);
  model::Finding first = reply.findings.at(model::preparing);
  if (first.ended == 0) first.began = first.ended = second.began;
  const Seconds latest = std::max(sent, received - (second.ended - reply.arrived_at));
  const Seconds arrived = std::clamp(reply.arrived_at + clock_offset, sent, latest);
  waiting = {arrived, first.began - reply.arrived_at};
  const Seconds shift = arrived - reply.arrived_at;
  preparing = {first.began + shift, first.ended - first.began};
  computing = {second.began + shift, second.ended - second.began};
  if (second.fetched.empty()) return;

  // On a server the two are one run, and what its own clock leaves of that is the way there and back.
  std::array<Seconds, 3> times{};
  second.fetched.front().bytes.copy(reinterpret_cast<char*>(times.data()), sizeof times);
  const Span whole = computing;
  preparing.length = std::clamp(times[1] - times[0], 0.0, whole.length);
  computing.length = std::clamp(times[2] - times[1], 0.0, whole.length - preparing.length);
  preparing.start = whole.start + (whole.length - preparing.length - computing.length) / 2;
  computing.start = preparing.start + preparing.length;
}

Trial::Trial(Calls& calls, const LabDevices& devices, std::shared_ptr<const Arrangement> arrangement, Plan plan,
             Handlers handlers)
    : calls_(calls),
      devices_(devices),
      arrangement_(std::move(arrangement)),
      plan_(std::move(plan)),
      handlers_(std::move(handlers)),
      flying_(devices.all.size()) {}

void Trial::start() {
  plan_.counts.resize(flying_.size());
  if (plan_.policy) scheduler_.emplace(*plan_.policy, flying_.size()).supply(plan_.total);
  for (uint32_t number = 0; const LabDevice& device : devices_.all) {
    if (!arrangement_->seats.contains(number) || !device.is_up()) {
      drop(number, {device.loss});
    } else if (scheduler_) {
      scheduler_->join(number, device.best_ping().value_or(LabDevice::Ping{}).round_trip);
    }
    ++number;
  }
  started_at_ = precise_time();
  dispatch();
}

void Trial::dispatch() {
  if (scheduler_) {
    for (const auto& batch : scheduler_->plan(precise_time(), 1)) send(batch);
  }
  for (uint32_t round = 1; round <= most_flying; ++round) {
    for (uint32_t device = 0; device < flying_.size(); ++device) {
      if (plan_.counts[device] == 0 || flying_[device] >= round) continue;
      --plan_.counts[device];
      send({.device = device});
    }
  }
  while (losses_.size() == flying_.size() && scheduler_ && finished_.size() < plan_.total) {
    const auto named = std::ranges::find_if(losses_, [](const auto& loss) { return !loss.second.empty(); });
    finished_.push_back({.answer = {.rows = 1, .error = named == losses_.end() ? "no device is left" : named->second}});
  }
  if (finished_.size() == plan_.total) std::exchange(handlers_.done, {})(std::move(finished_));
}

void Trial::send(const Scheduler::Batch& batch) {
  const Arrangement::Seat& seat = arrangement_->seats.at(batch.device);
  ++flying_[batch.device];
  calls_.ask(seat.route, seat.request_for(plan_.row, plan_.threshold),
             [self = shared_from_this(), batch, sent = precise_time()](Result<model::Reply> reply) {
               self->hear(batch, sent, std::move(reply));
             });
}

void Trial::hear(const Scheduler::Batch& batch, Seconds sent, Result<model::Reply> reply) {
  // The scheduler's spare copies may come after the end.
  if (!handlers_.done) return;
  const Seconds now = precise_time();
  --flying_[batch.device];
  Computation done{batch.device, sent - started_at_, now - started_at_};
  done.waiting = done.preparing = done.computing = {done.sent};
  if (reply) {
    done.answer = std::move(reply->pieces.at(0));
    done.is_answered = true;
    const LabDevice& holder = devices_.all[arrangement_->seats.at(batch.device).route.task];
    const Seconds offset = holder.best_ping().value_or(LabDevice::Ping{}).clock_offset - started_at_;
    if (done.answer.error.empty()) done.take_times(*reply, offset);
  } else {
    const bool names_it = reply.error().kind == Error::Kind::unreachable;
    const Error reason{names_it ? reply.error().message
                                : fmt("{} failed: {}", devices_.all[batch.device].name, reply.error().message)};
    done.answer = {.rows = 1, .error = reason.message};
    drop(batch.device, reason);
    // One graph falls as a whole, so nothing more is sent to it.
    for (uint32_t device = 0; arrangement_->key.in_graph && device < flying_.size(); ++device) drop(device, reason);
  }
  const Seconds compute = done.preparing.length + done.computing.length;
  if (!scheduler_ || (reply && scheduler_->finish(batch.device, batch.id, compute, now)))
    finished_.push_back(std::move(done));
  // It may settle this trial's other calls, and with them the trial.
  if (!reply) handlers_.faulted(batch.device, reply.error());
  if (handlers_.done) dispatch();
}

// Under a policy the others take its rows. Rows that were given to it by name fail with it.
void Trial::drop(uint32_t device, const Error& reason) {
  if (!losses_.try_emplace(device, reason.message).second) return;
  if (scheduler_) scheduler_->leave(device);
  for (; plan_.counts[device] > 0; --plan_.counts[device]) {
    finished_.push_back({.device = device, .answer = {.rows = 1, .error = reason.message}});
  }
}

}  // namespace muster::infer
