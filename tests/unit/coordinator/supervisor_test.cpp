#include <rapidcheck/gtest.h>

#include "coordinator/rig.hpp"

namespace muster::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr auto reset_by_peer = "Traceback (most recent call last):\nRuntimeError: Connection reset by peer";

TEST(Supervisor, NoTaskStartsBeforeTheWholeGangIsReady) {
  Rig rig({{"workers", "2"}});
  rig.obey(1);
  rig.obey(1);
  EXPECT_EQ(rig.supervisor.orders().goal(), Orders::PREPARE);
  rig.obey(2);
  rig.obey(2);
  EXPECT_EQ(rig.supervisor.orders().goal(), Orders::RUN);
  EXPECT_THAT(rig.supervisor.orders().wiring().hosts(), ElementsAre("10.0.0.1", "10.0.0.2"));
}

TEST(Supervisor, PeersNeverGetALoopbackAddressOfAnotherHost) {
  Rig rig({{"workers", "2"}});
  rig.obey(1);
  rig.send(event::Joined{1, "127.0.1.1", "127.0.1.1"});
  rig.settle();
  EXPECT_THAT(rig.supervisor.orders().wiring().hosts(), ElementsAre("10.0.0.99", "10.0.0.2"));
}

TEST(Supervisor, AnIncompleteGangEndsAtTheTimeoutAndSaysWhatItLacked) {
  Rig rig({{"workers", "2"}, {"memory", "4G"}, {"start-timeout", "1m"}});
  rig.obey(1);
  rig.send(event::Waiting{"the queue is full"});
  EXPECT_EQ(rig.supervisor.next_deadline(), 1min);
  rig.pass(1min);
  rig.settle();
  EXPECT_EQ(rig.status().cause().message(),
            "the gang was incomplete after 1m: waiting for 1 core and 4G for worker-1; the queue is full");
  EXPECT_TRUE(rig.agents.empty());
}

TEST(Supervisor, ALongUploadIsWaitedForButAnAbandonedOneIsNot) {
  Rig rig({{"ship", "true"}, {"start-timeout", "1m"}});
  rig.obey(1);
  for (int pack = 0; pack < 5; ++pack) {
    rig.pass(9min);
    rig.send(event::Shipped{.complete = false});
  }
  EXPECT_EQ(rig.status().detail(), "waiting for the upload");
  rig.send(event::UploaderLeft{});
  rig.pass(Supervisor::absence);
  rig.settle();
  EXPECT_EQ(rig.status().cause().message(), "the upload never finished");
}

TEST(Supervisor, AFollowOnErrorWaitsForTheTrueCause) {
  Rig rig({{"workers", "3"}});
  rig.settle();
  rig.exit(exit_of(0, 1, reset_by_peer));
  rig.pass(Supervisor::settling - 1ms);
  rig.exit(exit_of(2, 137));
  rig.settle();
  EXPECT_EQ(rig.status().cause().message(), "worker-2 on node3 was killed by SIGKILL");
  EXPECT_EQ(rig.status().exit_code(), 137);
}

TEST(Supervisor, AFollowOnErrorStandsIfNothingElseTurnsUp) {
  Rig rig({{"workers", "2"}});
  rig.settle();
  rig.exit(exit_of(1, 1, reset_by_peer));
  rig.pass(Supervisor::settling);
  rig.settle();
  EXPECT_EQ(rig.status().cause().task(), "worker-1");
}

TEST(Supervisor, AMissingModuleIsNotRetried) {
  Rig rig({{"max-restarts", "3"}});
  rig.settle();
  rig.exit(exit_of(0, 1, "Traceback (most recent call last):\nModuleNotFoundError: No module named 'x'\n"));
  rig.settle();
  EXPECT_EQ(rig.status().phase(), Status::FAILED);
  EXPECT_EQ(rig.status().attempt(), 1);
}

TEST(Supervisor, AStopCallsOffARestart) {
  Rig rig({{"workers", "2"}, {"max-restarts", "3"}});
  rig.settle();
  rig.exit(exit_of(0, 5));
  rig.send(event::StopAsked{});
  rig.settle();
  EXPECT_EQ(rig.status().exit_code(), 5);
  EXPECT_EQ(rig.status().attempt(), 1);
}

TEST(Supervisor, ALinkThatMendsCostsNothingAndASilentNodeIsReplaced) {
  Rig rig({{"workers", "2"}, {"max-restarts", "1"}});
  rig.settle();
  rig.send(event::Parted{1});
  rig.send(event::Parted{2});
  rig.pass(Supervisor::absence - 1ms);
  rig.send(event::Joined{1, "10.0.0.1", "10.0.0.99"});
  rig.pass(1ms);
  rig.settle();
  EXPECT_THAT(
      rig.notes,
      ElementsAre("worker-1 on node2 was lost: its node has not answered for 1m; restarting the gang (1 of 1)"));
  EXPECT_THAT(rig.supervisor.orders().wiring().hosts(), ElementsAre("10.0.0.1", "10.0.0.3"));
}

TEST(Supervisor, GraceRunsOutAndThenEvenKillingDoes) {
  Rig rig({{"grace", "20s"}});
  rig.settle();
  rig.send(event::StopAsked{});
  rig.pass(19s);
  EXPECT_EQ(rig.supervisor.orders().goal(), Orders::STOP);
  rig.pass(1s);
  EXPECT_EQ(rig.supervisor.orders().goal(), Orders::KILL);
  rig.pass(Supervisor::kill_patience);
  EXPECT_EQ(rig.status().phase(), Status::STOPPED);
  EXPECT_THAT(rig.notes, ElementsAre(HasSubstr("would not die")));
}

TEST(Supervisor, AJobWhoseResultsAreLostIsNoSuccess) {
  Rig rig({{"workers", "2"}, {"max-restarts", "1"}});
  rig.settle();
  rig.exit(exit_of(0, 0));
  rig.exit(exit_of(1, 0));
  rig.obey(1);
  rig.send(event::Lost{2, {"preempted"}});
  EXPECT_EQ(rig.status().cause().message(), "worker-1 on node2 was lost: preempted");
  EXPECT_EQ(rig.status().results_size(), 1);
}

TEST(Supervisor, TheTimeLimitSpansRestarts) {
  Rig rig({{"time", "1h"}, {"max-restarts", "5"}});
  rig.settle();
  rig.pass(59min);
  rig.exit(exit_of(0, 1));
  rig.settle();
  rig.pass(1min);
  rig.settle();
  EXPECT_EQ(rig.status().exit_code(), 124);
  EXPECT_EQ(rig.status().attempt(), 2);
}

// One random happening. Returns whether it spoils the present attempt.
bool disturb(Rig& rig) {
  auto& [id, agent] = *std::next(rig.agents.begin(), *rc::gen::inRange<size_t>(0, rig.agents.size()));
  const int dice = *rc::gen::resize(100, rc::gen::inRange(0, 40));
  if (dice == 0) {
    const bool owed_something = agent.report.stage() != Report::SAVED;
    rig.send(event::Lost{id, {"gone"}});
    return owed_something;
  }
  if (dice < 12 && !agent.running.empty()) {
    const bool counts = dice < 3 && rig.supervisor.orders().goal() == Orders::RUN;
    rig.exit(exit_of(*agent.running.begin(), dice < 3 ? 1 : 0, dice == 1 ? reset_by_peer : ""));
    return counts;
  }
  if (dice == 12) rig.send(event::Parted{id});
  if (dice == 13) rig.pass(Duration(*rc::gen::element(1, 3'000, 40'000)));
  if (dice == 14 && *rc::gen::resize(100, rc::gen::inRange(0, 4)) == 0) rig.send(event::StopAsked{});
  if (dice == 15 && *rc::gen::resize(100, rc::gen::inRange(0, 4)) == 0) rig.evict(id);
  if (dice == 16 && *rc::gen::resize(100, rc::gen::inRange(0, 4)) == 0) rig.send(event::Evicted{30s});
  if (dice > 16) rig.obey(id);
  return false;
}

RC_GTEST_PROP(SupervisorProperty, AlwaysEndsLeaksNothingAndNeverMixesAttempts, ()) {
  const auto number = [](int least, int most) {
    return std::to_string(*rc::gen::resize(100, rc::gen::inRange(least, most + 1)));
  };
  Rig rig({{"workers", number(1, 3)},
           {"ps", number(0, 1)},
           {"tasks-per-node", number(1, 3)},
           {"max-restarts", number(0, 3)},
           {"evaluator", *rc::gen::element("true", "false")},
           {"time", "1d"}});
  std::set<uint32_t> spoilt;
  for (int steps = 0; steps < 150 && !rig.supervisor.has_ended(); ++steps) {
    const uint32_t attempt = rig.supervisor.orders().attempt();
    if (disturb(rig)) spoilt.insert(attempt);
    RC_ASSERT(rig.agents.size() <= rig.gang.slots.size());
    for (const auto& [id, agent] : rig.agents) {
      RC_ASSERT(agent.running.empty() || agent.report.attempt() == rig.supervisor.orders().attempt());
    }
  }
  for (int days = 0; days < 5; ++days) {
    rig.settle();
    rig.pass(24h);
  }
  RC_ASSERT(rig.supervisor.has_ended());
  RC_ASSERT(rig.agents.empty());
  const Status status = rig.status();
  RC_ASSERT(status.attempt() <= rig.job.max_restarts() + 1);
  RC_ASSERT((status.exit_code() == 0) == (status.phase() == Status::SUCCEEDED));
  if (status.phase() != Status::SUCCEEDED) return;
  RC_ASSERT(!spoilt.contains(status.attempt()));
  RC_ASSERT(status.results_size() == static_cast<int>(rig.gang.slots.size()));
}

}  // namespace
}  // namespace muster::testing
