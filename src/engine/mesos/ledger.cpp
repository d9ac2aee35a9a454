#include "engine/mesos/ledger.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/text.hpp"

namespace muster::mesos {
namespace {

// Any other state is an end. That includes TASK_UNREACHABLE: should such a task come back, it is killed as a stray.
bool is_alive(std::string_view state) {
  constexpr std::array<std::string_view, 4> alive{"TASK_STAGING", "TASK_STARTING", "TASK_RUNNING", "TASK_KILLING"};
  return std::ranges::contains(alive, state);
}

// The offer had been withdrawn, or the call never arrived.
bool came_to_nothing(const event::Update& update) {
  return update.state == "TASK_DROPPED" ||
         (update.reason == "REASON_RECONCILIATION" && (update.state == "TASK_GONE" || update.state == "TASK_UNKNOWN"));
}

}  // namespace

void Ledger::request(AllocationId id, const Amounts& size) { want(id, {size}); }

void Ledger::want(AllocationId id, const Want& want) {
  wanted_[id] = want;
  wants_more_ = true;
  last_shortfall_.clear();
}

void Ledger::release(AllocationId id) {
  wanted_.erase(id);
  for (auto& [name, task] : tasks_) {
    if (task.allocation != id) continue;
    task.allocation.reset();
    step_.calls.emplace_back(call::Kill{{name, task.agent}});
  }
}

void Ledger::take(const Event& event) {
  std::visit([this](const auto& what) { on(what); }, event);
}

void Ledger::disconnect() {
  connected_ = false;
  offers_.clear();
}

void Ledger::on(const event::Subscribed& /*subscribed*/) {
  connected_ = true;
  suppressed_ = true;
  wants_more_ = true;
  for (auto& [name, task] : tasks_) task.in_doubt = true;
  on(event::Heartbeat{});
}

void Ledger::on(const event::Heartbeat& /*heartbeat*/) {
  call::Reconcile doubts;
  for (const auto& [name, task] : tasks_) {
    if (!task.allocation) {
      step_.calls.emplace_back(call::Kill{{name, task.agent}});
    } else if (task.in_doubt) {
      doubts.tasks.push_back({name, task.agent});
    }
  }
  if (!doubts.tasks.empty()) step_.calls.emplace_back(std::move(doubts));
}

void Ledger::on(const event::Offers& offered) {
  offers_.append_range(offered.offers);
  suppressed_ = false;
}

void Ledger::on(const event::Rescind& rescind) {
  std::erase_if(offers_, [&](const Offer& offer) { return offer.id == rescind.offer; });
}

void Ledger::on(const event::Update& update) {
  if (!update.uuid.empty()) step_.calls.emplace_back(call::Acknowledge{update.of, update.uuid});
  if (is_alive(update.state)) {
    const auto [entry, stray] = tasks_.try_emplace(update.of.task, Task{.agent = update.of.agent});
    if (stray) step_.calls.emplace_back(call::Kill{update.of});
    entry->second.in_doubt = false;
    entry->second.started = entry->second.started || update.state != "TASK_STAGING";
    return;
  }
  const auto ended = tasks_.extract(update.of.task);
  if (!ended || !ended.mapped().allocation) return;
  const Task& task = ended.mapped();
  if (!task.started && came_to_nothing(update) && task.want.launches < most_launches) {
    want(*task.allocation, task.want);
  } else {
    step_.losses.push_back({*task.allocation, update});
  }
}

Ledger::Step Ledger::next_step() {
  if (!connected_) return {.losses = std::exchange(step_, {}).losses};
  answer_offers();
  const bool wants_more = std::exchange(wants_more_, false);
  if (wanted_.empty()) {
    if (!std::exchange(suppressed_, true)) step_.calls.emplace_back(call::Suppress{});
  } else if (wants_more) {
    step_.calls.emplace_back(call::Revive{});
    suppressed_ = false;
  }
  return std::exchange(step_, {});
}

void Ledger::answer_offers() {
  // An agent's GPUs are of no use to others once its cores are taken.
  std::ranges::stable_partition(offers_, [](const Offer& offer) { return sum_of(offer.resources).gpus == 0; });
  call::Decline unused;
  for (Offer& offer : std::exchange(offers_, {})) {
    if (auto launches = fill(offer); launches.empty()) {
      unused.offers.push_back(offer.id);
    } else {
      step_.calls.emplace_back(call::Accept{offer.id, std::move(launches)});
    }
  }
  if (!unused.offers.empty()) step_.calls.emplace_back(std::move(unused));
}

std::vector<Launch> Ledger::fill(Offer& offer) {
  if (!terms_.hosts.empty() && !terms_.hosts.contains(to_lower(offer.host))) return {};
  // The largest first, as the small ones fit in more places.
  auto waiting = wanted_ | std::views::keys | std::ranges::to<std::vector>();
  std::ranges::stable_sort(waiting, std::greater(), [this](AllocationId id) { return wanted_[id].size; });
  std::vector<Launch> launches;
  for (const AllocationId id : waiting) {
    if (sum_of(offer.resources).count(wanted_[id].size) == 0) continue;
    Want want = wanted_.extract(id).mapped();
    const std::string name = fmt("{}-{}-{}", terms_.task_prefix, id, ++want.launches);
    tasks_[name] = {.agent = offer.agent, .allocation = id, .want = want};
    launches.push_back({{name, offer.agent}, id, offer.host, carve(offer.resources, want.size, terms_.ports)});
  }
  last_shortfall_ = fmt("{} had {} to spare", offer.host, sum_of(offer.resources).describe());
  return launches;
}

}  // namespace muster::mesos
