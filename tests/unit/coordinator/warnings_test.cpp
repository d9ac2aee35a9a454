#include "coordinator/rig.hpp"

namespace muster::testing {
namespace {

using namespace std::chrono_literals;

TEST(Warnings, TheEnginesTimeLimitStopsTheTasksAndIsFinal) {
  Rig rig({{"max-restarts", "3"}});
  rig.settle();
  rig.send(event::OutOfTime{{"time is short"}});
  rig.send(event::Evicted{30s});
  rig.settle();
  EXPECT_EQ(rig.status().exit_code(), 124);
  EXPECT_EQ(rig.status().results_size(), 1);
  EXPECT_FALSE(rig.supervisor.is_interrupted());
}

TEST(Warnings, AnExitThatOvertakesTheEvictionIsNeitherSuccessNorFailure) {
  for (const int code : {0, 143}) {
    Rig rig({});
    rig.settle();
    rig.exit(exit_of(0, code));
    rig.evict(1);
    rig.settle();
    EXPECT_TRUE(rig.supervisor.is_interrupted());
    EXPECT_EQ(rig.status().results_size(), 1);
  }
}

TEST(Warnings, AJobThatWasDoneBeforeTheEvictionIsASuccess) {
  Rig rig({});
  rig.settle();
  rig.exit(exit_of(0, 0));
  rig.pass(Supervisor::settling);
  rig.evict(1);
  rig.settle();
  EXPECT_EQ(rig.status().phase(), Status::SUCCEEDED);
}

TEST(Warnings, TasksGetNoSecondSignalWhileTheEnginesIsOnItsWay) {
  Rig rig({{"workers", "2"}});
  rig.settle();
  rig.evict(1);
  EXPECT_EQ(rig.supervisor.orders().goal(), Orders::RUN);
  rig.evict(2);
  EXPECT_EQ(rig.supervisor.orders().goal(), Orders::STOP);
}

TEST(Warnings, NeitherALongGraceNorADeadNodeOutlastsTheNotice) {
  Rig rig({{"workers", "2"}, {"grace", "1h"}});
  rig.settle();
  rig.send(event::Evicted{30s});
  while (rig.supervisor.orders().goal() != Orders::KILL) rig.pass(*rig.supervisor.next_deadline() - rig.now);
  EXPECT_EQ(rig.now, 15s);
  rig.obey(1);
  rig.pass(Supervisor::evicted_kill_patience);
  rig.obey(1);
  EXPECT_TRUE(rig.supervisor.has_ended());
  EXPECT_EQ(rig.status().results_size(), 1);
}

TEST(Warnings, AStopCallsOffTheReturn) {
  Rig rig({});
  rig.settle();
  rig.evict(1);
  rig.send(event::StopAsked{});
  rig.settle();
  EXPECT_EQ(rig.status().phase(), Status::STOPPED);
  EXPECT_FALSE(rig.supervisor.is_interrupted());
}

TEST(Warnings, AReturnCostsNoRestartAndKeepsTheFilesOfASlotThatIsLost) {
  Rig first({{"workers", "2"}});
  first.settle();
  first.evict(1);
  first.evict(2);
  first.settle();

  Rig rig({{"workers", "2"}, {"max-restarts", "1"}}, first.status());
  EXPECT_EQ(rig.supervisor.saved_before(1).tree(), "of 2");
  rig.settle();
  rig.send(event::Lost{1, {"gone"}});
  rig.settle();
  EXPECT_EQ(rig.status().attempt(), 3);
  rig.send(event::Lost{3, {"gone"}});
  rig.settle();
  ASSERT_EQ(rig.status().results_size(), 2);
  EXPECT_EQ(rig.status().results(0).bundle().tree(), "of 1");
}

}  // namespace
}  // namespace muster::testing
