#pragma once

#include <set>

#include "coordinator/supervisor.hpp"
#include "support/jobs.hpp"

namespace muster::testing {

inline TaskExit exit_of(uint32_t task, int code, const std::string& last_words = "", bool stopped = false) {
  TaskExit exit;
  exit.set_task(task);
  exit.set_code(code);
  exit.set_signal(code > 128 ? code - 128 : 0);
  exit.set_last_words(last_words);
  exit.set_stopped(stopped);
  return exit;
}

// A supervisor on a fake clock, with an engine and agents that act only when told to.
struct Rig {
  struct Agent {
    uint32_t slot = 0;
    bool joined = false;
    Report report;
    std::set<uint32_t> running;
  };

  explicit Rig(Flags flags, const Status& before = {}, Attention attention = UNATTENDED)
      : job(job_of(flags)), supervisor(job, now, before, attention) {
    send(event::Tick{});
  }

  void send(const Event& event) {
    for (const Action& action : supervisor.step(event, now)) {
      if (const auto* request = std::get_if<action::Request>(&action)) {
        agents[request->id].slot = supervisor.slot_of(request->id).value();
      } else if (const auto* release = std::get_if<action::Release>(&action)) {
        agents.erase(release->id);
      } else if (const auto* note = std::get_if<action::Note>(&action)) {
        notes.push_back(note->text);
      }
    }
  }

  void pass(Duration time) {
    now += time;
    send(event::Tick{});
  }

  // The agent takes one step towards its orders, as a real one would.
  void obey(AllocationId id) {
    Agent& agent = agents.at(id);
    if (!std::exchange(agent.joined, true)) {
      send(event::Granted{id, fmt("node{}", id)});
      return send(event::Joined{id, fmt("10.0.0.{}", id), "10.0.0.99"});
    }
    const Orders& orders = supervisor.orders();
    Report& report = agent.report;
    const auto& tasks = gang.slots[agent.slot].tasks;
    if (report.attempt() != orders.attempt()) report.Clear();
    report.set_attempt(orders.attempt());
    if (orders.goal() == Orders::PREPARE || (orders.goal() == Orders::RUN && report.stage() == Report::PREPARING)) {
      report.mutable_ports()->Resize(tasks.size() + 2, 15000);
      report.set_stage(Report::READY);
    } else if (orders.goal() == Orders::RUN && report.stage() == Report::READY) {
      agent.running.insert_range(tasks);
      report.set_stage(Report::RUNNING);
    } else if (orders.goal() != Orders::RUN) {
      for (const uint32_t task : std::exchange(agent.running, {})) *report.add_exits() = exit_of(task, 143, "", true);
      report.set_stage(orders.goal() == Orders::SAVE ? Report::SAVED : Report::STOPPED);
      if (orders.goal() == Orders::SAVE) report.mutable_results()->set_tree(fmt("of {}", id));
    }
    send(event::Reported{id, report});
  }

  // All agents obey until nothing changes.
  void settle() {
    for (int round = 0; round < 8; ++round) {
      for (const auto& [id, agent] : std::map(agents)) {
        if (agents.contains(id)) obey(id);
      }
    }
  }

  void exit(const TaskExit& exit) {
    for (auto& [id, agent] : agents) {
      if (agent.running.erase(exit.task()) == 0) continue;
      *agent.report.add_exits() = exit;
      if (agent.running.empty()) agent.report.set_stage(Report::STOPPED);
      return send(event::Reported{id, agent.report});
    }
    throw std::logic_error("that task is not running");
  }

  // The engine's SIGTERM reaches an agent.
  void evict(AllocationId id) {
    agents.at(id).report.set_evicted(true);
    send(event::Reported{id, agents.at(id).report});
  }

  Status status() const { return supervisor.status(); }

  Job job;
  Gang gang{job};
  Duration now{};
  Supervisor supervisor;
  std::map<AllocationId, Agent> agents;  // Those asked for and not released.
  std::vector<std::string> notes;
};

}  // namespace muster::testing
