#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <deque>

#include "engine/mesos/ledger.hpp"
#include "support/support.hpp"

namespace muster::mesos {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

Amounts cores(int64_t count) { return {count * whole, count * whole}; }

Offer offer_of(const std::string& host, int64_t count) {
  return {"offer-" + host, "agent-" + host, host, {{"cpus", count * whole}, {"mem", count * whole}}};
}

std::string describe(const Call& call) {
  constexpr std::array names{"accept", "decline", "revive", "suppress", "kill", "acknowledge", "reconcile"};
  std::string text = names.at(call.index());
  if (const auto* accept = std::get_if<call::Accept>(&call)) {
    for (const Launch& launch : accept->launches) text += fmt(" {}@{}", launch.as.task, launch.host);
  }
  if (const auto* kill = std::get_if<call::Kill>(&call)) text += " " + kill->which.task;
  return text;
}

class MesosLedger : public ::testing::Test {
 protected:
  MesosLedger() { ledger.take(event::Subscribed{}); }

  std::vector<std::string> after(const Event& event) {
    ledger.take(event);
    const Ledger::Step step = ledger.next_step();
    for (const auto& loss : step.losses) lost.push_back(loss.id);
    std::vector<std::string> calls;
    std::ranges::transform(step.calls, std::back_inserter(calls), describe);
    return calls;
  }
  std::vector<std::string> calls() { return after(event::Other{}); }

  void launch_one() {
    ledger.request(1, cores(1));
    ASSERT_THAT(after(event::Offers{{offer_of("a", 4)}}), ElementsAre("accept t-1-1@a", "suppress"));
  }

  Ledger ledger{{.task_prefix = "t"}};
  std::vector<AllocationId> lost;
};

TEST_F(MesosLedger, AsksForOffersOnlyWhileItWantsSome) {
  EXPECT_THAT(calls(), IsEmpty());
  ledger.request(1, cores(1));
  ledger.request(2, cores(3));
  EXPECT_THAT(calls(), ElementsAre("revive"));

  EXPECT_THAT(after(event::Offers{{offer_of("a", 2), offer_of("b", 2)}}), ElementsAre("accept t-1-1@a", "decline"));
  EXPECT_EQ(ledger.last_shortfall(), "b had 2 cores and 2M to spare");
  EXPECT_THAT(after(event::Offers{{offer_of("c", 3)}}), ElementsAre("accept t-2-1@c", "suppress"));
}

TEST_F(MesosLedger, PlacesTheLargestFirstAndUsesGpuAgentsLast) {
  Offer with_gpus = offer_of("gpu", 4);
  with_gpus.resources.push_back({"gpus", whole});
  ledger.request(1, cores(1));
  ledger.request(2, cores(3));

  EXPECT_THAT(after(event::Offers{{with_gpus, offer_of("a", 3), offer_of("b", 1)}}),
              ElementsAre("accept t-2-1@a", "accept t-1-1@b", "decline", "suppress"));
}

TEST_F(MesosLedger, KeepsToTheNamedHosts) {
  ledger = Ledger({.task_prefix = "t", .hosts = {"b"}});
  ledger.take(event::Subscribed{});
  ledger.request(1, cores(1));

  EXPECT_THAT(after(event::Offers{{offer_of("a", 4), offer_of("B", 4)}}),
              ElementsAre("accept t-1-1@B", "decline", "suppress"));
}

TEST_F(MesosLedger, DoesNotUseARescindedOffer) {
  ledger.request(1, cores(1));
  ledger.take(event::Offers{{offer_of("a", 4)}});

  EXPECT_THAT(after(event::Rescind{"offer-a"}), ElementsAre("revive"));
}

TEST_F(MesosLedger, AcknowledgesEveryUpdateWithAUuidAndReportsALossOnce) {
  launch_one();

  EXPECT_THAT(after(event::Update{{"t-1-1"}, "TASK_RUNNING"}), IsEmpty());
  for (int copies = 0; copies < 2; ++copies) {
    EXPECT_THAT(after(event::Update{.of = {"t-1-1"}, .state = "TASK_FAILED", .uuid = "u"}), ElementsAre("acknowledge"));
  }
  EXPECT_THAT(lost, ElementsAre(1));
}

TEST_F(MesosLedger, TriesADroppedLaunchAgainButNotForEver) {
  launch_one();
  for (int launch = 1; launch < Ledger::most_launches; ++launch) {
    EXPECT_THAT(after(event::Update{{fmt("t-1-{}", launch)}, "TASK_DROPPED"}), ElementsAre("revive"));
    EXPECT_THAT(after(event::Offers{{offer_of("a", 4)}}), ElementsAre(fmt("accept t-1-{}@a", launch + 1), "suppress"));
  }
  EXPECT_THAT(lost, IsEmpty());

  after(event::Update{{fmt("t-1-{}", Ledger::most_launches)}, "TASK_DROPPED"});

  EXPECT_THAT(lost, ElementsAre(1));
}

TEST_F(MesosLedger, AsksAboutATaskUntilTheMasterSpeaksOfItAndAgainAfterAnOutage) {
  launch_one();
  EXPECT_THAT(after(event::Heartbeat{}), ElementsAre("reconcile"));
  after(event::Update{{"t-1-1"}, "TASK_RUNNING"});
  EXPECT_THAT(after(event::Heartbeat{}), IsEmpty());

  ledger.disconnect();
  EXPECT_THAT(after(event::Subscribed{}), ElementsAre("reconcile"));
  after(event::Update{{"t-1-1"}, "TASK_GONE", "REASON_RECONCILIATION"});

  EXPECT_THAT(lost, ElementsAre(1));
}

TEST_F(MesosLedger, KillsATaskThatComesBackFromAPartition) {
  launch_one();
  after(event::Update{{"t-1-1"}, "TASK_UNREACHABLE"});
  EXPECT_THAT(lost, ElementsAre(1));

  EXPECT_THAT(after(event::Update{{"t-1-1"}, "TASK_RUNNING"}), ElementsAre("kill t-1-1"));
}

TEST(MesosResources, ReservedOnesGoFirstAndPortsAreNeverGivenTwice) {
  std::vector<Resource> offered{
      {"cpus", 4 * whole}, {"mem", 9 * whole}, {"cpus", 1500, {}, true}, {"ports", 0, {{10, 11}, {20, 21}}}};

  const auto first = carve(offered, cores(2), 3);
  const auto second = carve(offered, cores(2), 3);

  EXPECT_TRUE(first[0].reserved);
  EXPECT_EQ(first[0].amount, 1500);
  EXPECT_EQ(sum_of(first), cores(2));
  EXPECT_EQ(sum_of(offered), (Amounts{1500, 5 * whole}));
  EXPECT_THAT(ports_in(first), ElementsAre(10, 11, 20));
  EXPECT_THAT(ports_in(second), ElementsAre(21));
}

// One agent behind a master that loses launches and kills, and whose stream can break.
struct Master {
  static constexpr int64_t capacity = 100;

  std::map<std::string, std::pair<AllocationId, int64_t>> tasks;  // With their cores.
  std::deque<Event> stream;
  bool suppressed = true;
  bool offer_is_out = false;

  int64_t free() const {
    int64_t left = capacity;
    for (const auto& [name, task] : tasks) left -= task.second;
    return left;
  }
  void offer() {
    if (!suppressed && !std::exchange(offer_is_out, true)) stream.emplace_back(event::Offers{{offer_of("a", free())}});
  }
  void end(std::string task) {
    tasks.erase(task);
    stream.emplace_back(event::Update{{std::move(task)}, "TASK_KILLED"});
  }
  void take(const Call& call, bool loses_it) {
    if (std::holds_alternative<call::Revive>(call)) suppressed = false;
    if (std::holds_alternative<call::Suppress>(call)) suppressed = true;
    const auto* accept = std::get_if<call::Accept>(&call);
    if (accept != nullptr || std::holds_alternative<call::Decline>(call)) offer_is_out = false;
    if (loses_it) return;
    for (const Launch& launch : accept != nullptr ? accept->launches : std::vector<Launch>()) {
      RC_ASSERT(tasks.try_emplace(launch.as.task, launch.allocation, sum_of(launch.resources).cpus / whole).second);
      RC_ASSERT(free() >= 0);
      stream.emplace_back(event::Update{launch.as, "TASK_RUNNING"});
    }
    if (const auto* kill = std::get_if<call::Kill>(&call)) end(kill->which.task);
    const auto* reconcile = std::get_if<call::Reconcile>(&call);
    for (const TaskRef& task : reconcile != nullptr ? reconcile->tasks : std::vector<TaskRef>()) {
      const auto* state = tasks.contains(task.task) ? "TASK_RUNNING" : "TASK_GONE";
      stream.emplace_back(event::Update{task, state, "REASON_RECONCILIATION"});
    }
  }
};

RC_GTEST_PROP(MesosLedgerProperty, OnceFaultsEndEachAllocationHasOneTaskAndNothingElseIsHeld, ()) {
  Ledger ledger({.task_prefix = "t"});
  ledger.take(event::Subscribed{});
  Master master;
  std::set<AllocationId> live;
  const auto exchange = [&](bool faulty) {
    const Ledger::Step step = ledger.next_step();
    for (const auto& loss : step.losses) live.erase(loss.id);
    for (const Call& call : step.calls) master.take(call, faulty && *rc::gen::inRange(0, 3) == 0);
  };
  const auto deliver = [&] {
    if (master.stream.empty()) return;
    ledger.take(master.stream.front());
    master.stream.pop_front();
  };

  AllocationId last = 0;
  for (const int what : *rc::gen::container<std::vector<int>>(60, rc::gen::resize(100, rc::gen::inRange(0, 10)))) {
    if (what == 0 && last < 20) ledger.request(*live.insert(++last).first, cores(*rc::gen::inRange(1, 5)));
    if (what == 1 && !live.empty()) ledger.release(live.extract(*rc::gen::elementOf(live)).value());
    if (what == 2 && !master.tasks.empty()) master.end(master.tasks.begin()->first);
    if (what == 3) master.stream.emplace_back(event::Heartbeat{});
    if (what == 4) {
      ledger.disconnect();
      master = {.tasks = master.tasks};
      ledger.take(event::Subscribed{});
    }
    if (what == 5) master.offer();
    if (what == 6 || what == 7) exchange(true);
    if (what >= 8) deliver();
  }
  for (int round = 0; round < 8; ++round) {
    master.stream.emplace_back(event::Heartbeat{});
    master.offer();
    while (!master.stream.empty()) deliver();
    exchange(false);
  }

  std::multiset<AllocationId> running;
  for (const auto& [name, task] : master.tasks) running.insert(task.first);
  RC_ASSERT(running == std::multiset(live.begin(), live.end()));
  RC_ASSERT(master.suppressed && !master.offer_is_out);
}

}  // namespace
}  // namespace muster::mesos
