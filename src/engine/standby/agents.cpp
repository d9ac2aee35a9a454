#include "engine/standby/agents.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/process_tree.hpp"

namespace muster::standby {

Agents::Agents(Loop& loop, std::string engine, bool beside_staging, Loop::Callback changed)
    : engine_(std::move(engine)),
      beside_staging_(beside_staging),
      changed_(std::move(changed)),
      reaper_(loop.on_signal(SIGCHLD, [this] { reap(); })) {
  adopt_orphans();
}

Agents::~Agents() {
  obey({});
  // They remove their own folders.
  for (const auto& [id, agent] : running_) wait_for(agent.process);
  end_descendants();
}

void Agents::obey(const ToStandby& orders) {
  std::erase_if(ended_, [&](const auto& entry) { return !orders.tickets().contains(entry.first); });
  for (const auto& [id, agent] : running_) {
    if (!orders.tickets().contains(id)) ::kill(agent.process, SIGTERM);
  }
  for (const auto& [id, ticket] : orders.tickets()) {
    if (running_.contains(id) || ended_.contains(id)) continue;
    if (const auto started = start(id, ticket, orders.address()); !started) {
      ended_[id] = started.error();
      changed_();
    }
  }
}

void Agents::describe_ended(ToPool& report) const {
  for (const auto& [id, reason] : ended_) {
    ToPool::Ending& ending = (*report.mutable_ended())[id];
    ending.set_message(reason.message);
    ending.set_hint(reason.hint);
  }
}

Result<> Agents::start(AllocationId id, const std::string& ticket, const std::string& coordinator_host) {
  Handoff handoff;
  handoff.set_ticket(ticket);
  handoff.set_coordinator_host(coordinator_host);
  handoff.set_beside_staging(beside_staging_);
  running_[id] = TRY(Child::start({"agent", engine_}, handoff.SerializeAsString(), {.parent_death_signal = SIGTERM}));
  return {};
}

void Agents::reap() {
  int status = 0;
  for (pid_t process = 0; (process = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    const auto agent = std::ranges::find(running_, process, [](const auto& entry) { return entry.second.process; });
    if (agent == running_.end()) continue;
    ended_[agent->first] = agent->second.last_words("its agent", ExitStatus::from_wait(status));
    running_.erase(agent);
    changed_();
  }
}

}  // namespace muster::standby
