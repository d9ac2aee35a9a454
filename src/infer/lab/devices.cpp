#include "infer/lab/devices.hpp"

#include "infer/fleet.hpp"

namespace muster::infer {
namespace {

constexpr Duration ping_period = std::chrono::seconds(1);
constexpr Duration ping_patience = std::chrono::seconds(10);
constexpr Duration attention_span = std::chrono::seconds(5);
constexpr size_t first_pings = 3;
constexpr size_t kept_pings = 5;

}  // namespace

std::optional<LabDevice::Ping> LabDevice::best_ping() const {
  return pings.empty() ? std::nullopt : std::optional(std::ranges::min(pings, {}, &Ping::round_trip));
}

LabDevices::LabDevices(Loop& loop, Calls& calls, const Gang& gang, std::span<const std::string> servers)
    : calls_(calls) {
  for (const Task& task : gang.tasks) {
    all.push_back({.name = task.name()});
    lines_.push_back({.memory_limit = task.resources.memory()});
  }
  for (const std::string& server : servers) {
    all.push_back({.name = server, .is_task = false, .address = server, .server = server});
  }
  ticker_ = loop.every(ping_period, [this] {
    if (!attended_at_ || steady_time() > *attended_at_ + attention_span) return;
    for (uint32_t device = 0; device < all.size(); ++device) ping(device);
  });
}

void LabDevices::attend() { attended_at_ = steady_time(); }

void LabDevices::receive(const Mail& mail) {
  if (mail.kind() == Mail::BODY || mail.task() >= lines_.size()) return;
  const bool was_open = std::exchange(lines_[mail.task()].is_open, mail.kind() == Mail::OPENED);
  // What was on its way is lost, even if the line has opened again.
  if (was_open) lose(mail.task(), "its connection closed");
  ping(mail.task());
}

void LabDevices::show(const Status& status) {
  for (uint32_t number = 0; number < std::min<size_t>(status.tasks_size(), lines_.size()); ++number) {
    const Status::Task& task = status.tasks(number);
    LabDevice& device = all[number];
    device.host = task.host();
    if (!task.address().empty()) device.address = task.address();
    if (!task.gpus().empty()) device.gpu = task.gpus(0).name();
    if (task.state() <= Status::Task::RUNNING) continue;
    lines_[number].is_open = false;
    lose(number, task.state() == Status::Task::EXITED ? fmt("it exited with code {}", task.exit_code())
                 : task.state() == Status::Task::LOST ? "its node has gone"
                                                      : "the job was stopped");
  }
}

void LabDevices::lose(uint32_t device, std::string_view reason) {
  LabDevice& gone = all[device];
  gone.loss = fmt("{} was lost: {}", gone.name, reason);
  if (std::exchange(gone.state, LabDevice::State::lost) == LabDevice::State::lost) return;
  gone.pings.clear();
  lost(device);
  calls_.lose(device, {gone.loss, {}, Error::Kind::unreachable});
}

// A server is reached through a worker. TensorFlow itself would wait for ever for one that has gone.
void LabDevices::ping(uint32_t number) {
  const bool is_task = all[number].is_task;
  const uint32_t task = is_task ? number : std::ranges::find_if(all, &LabDevice::is_up) - all.begin();
  if (task >= lines_.size() || !lines_[task].is_open || !pinging_.insert(number).second) return;
  const auto heard = [=, this, sent = precise_time()](const Result<model::Reply>& reply) {
    const Seconds now = precise_time();
    LabDevice& device = all[number];
    pinging_.erase(number);
    // A worker may take long to load TensorFlow.
    if (!reply && (device.is_up() || !is_task)) lose(number, reply.error().message);
    if (!reply || !lines_[task].is_open) return;
    if (is_task) {
      device.machine = reply->machine;
      if (lines_[task].memory_limit > 0) device.machine->memory = lines_[task].memory_limit;
      device.server = reply->address;
    }
    device.pings.push_back({now - sent, (sent + now) / 2 - reply->arrived_at});
    if (device.pings.size() > kept_pings) device.pings.pop_front();
    if (device.pings.size() < first_pings) return ping(number);
    device.state = LabDevice::State::up;
  };
  calls_.ask({task},
             {.subject = is_task ? model::Subject::machine : model::Subject::reach, .words = {all[number].server}},
             heard, ping_patience);
}

}  // namespace muster::infer
