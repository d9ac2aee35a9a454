#include "infer/scheduler.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace muster::infer {
namespace {

constexpr size_t most_flights = 2;     // One batch travels while another is computed.
constexpr Seconds batch_time = 0.2;    // Long beside a call's overhead, and short beside a person's wait.
constexpr uint32_t growth = 4;         // Of a batch over the device's largest so far.
constexpr double fading = 0.7;         // Of older answers, at each new one.
constexpr Seconds stale_after = 5;     // An unused device is tried again, as it may have been slow only for a while.
constexpr Seconds repeat_gain = 0.02;  // A copy must save this much, and half of the wait.
constexpr Seconds least_time = 1e-6;
constexpr uint32_t rows_per_turn = 64;

}  // namespace

uint32_t Scheduler::Device::batch_size(uint32_t most_rows) const {
  const double timely = answers >= 2 ? std::max(batch_time, round_trip) / per_row() : most_rows;
  return std::max(1.0, std::min({timely, 1.0 * growth * largest, 1.0 * most_rows}));
}

Seconds Scheduler::Device::due(size_t count, Seconds now) const {
  Seconds time = answered_at;
  for (size_t index = 0; index < count; ++index) {
    time = std::max(time, flights[index].sent + round_trip) + flights[index].batch.rows * per_row();
    // What is late is taken to need as long again.
    time = now + std::abs(time - now);
  }
  return time;
}

Seconds Scheduler::Device::free_at(Seconds now) const { return std::max(due(flights.size(), now), now + round_trip); }

void Scheduler::supply(uint64_t rows) {
  if (rows == 0) return;
  const bool continues = !waiting_.empty() && waiting_.rbegin()->second == supplied_;
  (continues ? waiting_.rbegin()->second : waiting_[supplied_]) = supplied_ + rows;
  supplied_ += rows;
  waiting_rows_ += rows;
}

void Scheduler::join(uint32_t device, Seconds round_trip, uint32_t quota) {
  leave(device);
  devices_[device] = {.state = Device::State::up, .round_trip = round_trip, .quota = quota};
}

void Scheduler::leave(uint32_t device) {
  const auto flights = std::exchange(devices_[device], {.state = Device::State::down}).flights;
  for (const Flight& lost : flights) {
    const auto is_copy = [&](const Flight& flight) { return flight.counts && flight.batch.first == lost.batch.first; };
    const auto has_copy = [&](const Device& other) { return std::ranges::any_of(other.flights, is_copy); };
    if (!lost.counts || std::ranges::any_of(devices_, has_copy)) continue;
    waiting_[lost.batch.first] = lost.batch.first + lost.batch.rows;
    waiting_rows_ += lost.batch.rows;
  }
}

std::optional<Scheduler::Batch> Scheduler::finish(uint32_t device, uint64_t id, Seconds compute, Seconds now) {
  Device& giver = devices_[device];
  if (giver.flights.empty() || giver.flights.front().batch.id != id) return std::nullopt;
  const Flight flight = giver.flights.front();
  giver.flights.pop_front();

  // With batches back to back, the gap between answers is set by the link or the processor, whichever is slower.
  const Seconds gap = now - std::max(giver.answered_at, flight.sent + giver.round_trip);
  const bool is_first = ++giver.answers <= 2 || flight.sent > giver.answered_at + stale_after;
  const double kept = is_first ? 0 : fading;
  giver.busy = kept * giver.busy + std::max({gap, compute, least_time});
  giver.rows = kept * giver.rows + flight.batch.rows;
  giver.largest = std::max(giver.largest, flight.batch.rows);
  giver.answered_at = now;

  if (!flight.counts) return std::nullopt;
  for (Device& other : devices_) {
    for (Flight& copy : other.flights) copy.counts = copy.counts && copy.batch.first != flight.batch.first;
  }
  return flight.batch;
}

std::vector<Scheduler::Batch> Scheduler::plan(Seconds now, uint32_t most_rows) {
  now_ = now;
  most_rows_ = most_rows;
  while (waiting_rows_ > 0 && (policy_ == Policy::fastest ? share_by_speed() : take_turn())) {
  }
  if (policy_ == Policy::fastest) {
    send_trials();
    repeat_stragglers();
  }
  return std::exchange(planned_, {});
}

void Scheduler::send(uint32_t device, Flight flight) {
  flight.batch.id = next_id_++;
  flight.batch.device = device;
  flight.sent = now_;
  planned_.push_back(flight.batch);
  devices_[device].flights.push_back(flight);
}

void Scheduler::send_waiting(uint32_t device, uint64_t rows) {
  const auto [first, end] = *waiting_.begin();
  rows = std::min(rows, end - first);
  waiting_.erase(first);
  if (first + rows < end) waiting_[first + rows] = end;
  waiting_rows_ -= rows;
  send(device, {{.first = first, .rows = static_cast<uint32_t>(rows)}});
}

// When the measured devices would end the waiting rows, if they shared them so as to end together.
Seconds Scheduler::common_finish() const {
  std::vector<std::pair<Seconds, double>> starts;
  for (const Device& device : devices_) {
    if (device.is_measured()) starts.emplace_back(device.free_at(now_) - now_, 1 / device.per_row());
  }
  std::ranges::sort(starts);
  double speed = 0;
  double rows = waiting_rows_;
  for (const auto& [start, own_speed] : starts) {
    if (speed > 0 && rows / speed <= start) break;
    speed += own_speed;
    rows += start * own_speed;
  }
  return now_ + rows / speed;
}

// True if anything was sent.
bool Scheduler::share_by_speed() {
  const Device* best = nullptr;
  const auto first_answer = [&](const Device& device) { return device.free_at(now_) + device.per_row(); };
  for (const Device& device : devices_) {
    if (device.is_measured() && (best == nullptr || first_answer(device) < first_answer(*best))) best = &device;
  }
  const Seconds finish = best != nullptr ? common_finish() : 0;
  const size_t before = planned_.size();
  for (uint32_t number = 0; number < devices_.size() && waiting_rows_ > 0; ++number) {
    const Device& device = devices_[number];
    double rows = device.batch_size(most_rows_);
    if (best == nullptr) {
      if (!device.is_up() || !device.flights.empty()) continue;
    } else {
      if (!device.is_measured() || device.flights.size() >= most_flights) continue;
      const double share = (finish - device.free_at(now_)) / device.per_row();
      rows = std::min(rows, &device == best ? std::max(std::ceil(share), 1.0) : std::floor(share));
    }
    if (rows >= 1) send_waiting(number, rows);
  }
  return planned_.size() > before;
}

// A device of unknown speed is measured on rows that do not wait for it.
void Scheduler::send_trials() {
  if (std::ranges::none_of(devices_, &Device::is_measured)) return;
  std::optional<Batch> sample;
  for (const Device& device : devices_) {
    for (const Flight& flight : device.flights) {
      if (flight.counts) sample = flight.batch;
    }
  }
  if (!waiting_.empty()) {
    const auto [first, end] = *waiting_.begin();
    sample = {.first = first, .rows = static_cast<uint32_t>(std::min<uint64_t>(end - first, most_rows_))};
  }
  for (uint32_t number = 0; sample && number < devices_.size(); ++number) {
    const Device& device = devices_[number];
    const bool is_known = device.is_measured() && now_ < device.answered_at + stale_after;
    if (!device.is_up() || !device.flights.empty() || is_known) continue;
    const uint32_t rows = std::min(sample->rows, device.batch_size(most_rows_));
    send(number, {.batch = {.first = sample->first, .rows = rows}, .counts = false});
  }
}

void Scheduler::repeat_stragglers() {
  const auto is_idle = [](const Device& device) { return device.is_up() && device.flights.empty(); };
  if (std::ranges::none_of(devices_, is_idle)) return;
  struct Awaited {
    uint32_t rows;
    Seconds wait;  // For its earliest copy.
  };
  std::map<uint64_t, Awaited> awaited;
  for (const Device& device : devices_) {
    for (size_t index = 0; index < device.flights.size(); ++index) {
      const Flight& flight = device.flights[index];
      if (!flight.counts) continue;
      const Seconds wait = device.due(index + 1, now_) - now_;
      Awaited& entry = awaited.try_emplace(flight.batch.first, flight.batch.rows, wait).first->second;
      entry.wait = std::min(entry.wait, wait);
    }
  }
  for (const auto& [first, entry] : awaited) {
    std::optional<uint32_t> helper;
    Seconds soonest = (entry.wait - repeat_gain) / 2;
    for (uint32_t number = 0; number < devices_.size(); ++number) {
      const Seconds own = devices_[number].round_trip + entry.rows * devices_[number].per_row();
      if (!is_idle(devices_[number]) || own >= soonest) continue;
      helper = number;
      soonest = own;
    }
    if (helper) send(*helper, {{.first = first, .rows = entry.rows}});
  }
}

std::optional<uint32_t> Scheduler::choose_for_turn() {
  const auto is_expected = [](const Device& device) { return device.state == Device::State::expected; };
  if (std::ranges::any_of(devices_, is_expected) || std::ranges::none_of(devices_, &Device::is_up)) return std::nullopt;
  if (policy_ == Policy::nearest) {
    const auto distance = [](const Device& device) { return std::pair(!device.is_up(), device.round_trip); };
    return std::ranges::min_element(devices_, {}, distance) - devices_.begin();
  }
  // If all that had a quota have gone, the others take over.
  const bool by_quota = std::ranges::any_of(devices_, [](const Device& device) { return device.quota > 0; });
  while (!devices_[turn_].is_up() || (by_quota && taken_in_turn_ >= devices_[turn_].quota)) {
    turn_ = (turn_ + 1) % devices_.size();
    taken_in_turn_ = 0;
  }
  return turn_;
}

// True if anything was sent.
bool Scheduler::take_turn() {
  const auto number = choose_for_turn();
  if (!number || devices_[*number].flights.size() >= most_flights) return false;
  const uint32_t quota = policy_ == Policy::assigned ? devices_[*number].quota : 0;
  const uint32_t usual = policy_ == Policy::nearest ? most_rows_ : rows_per_turn;
  send_waiting(*number, std::min(most_rows_, quota > 0 ? quota - taken_in_turn_ : usual));
  if (quota > 0) {
    taken_in_turn_ += planned_.back().rows;
  } else {
    turn_ = (turn_ + 1) % devices_.size();
    taken_in_turn_ = 0;
  }
  return true;
}

}  // namespace muster::infer
