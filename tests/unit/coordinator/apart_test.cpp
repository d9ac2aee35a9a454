#include <gmock/gmock.h>

#include "coordinator/rig.hpp"

namespace muster::testing {
namespace {

Rig three_apart() { return Rig({{"workers", "3"}, {"tasks-per-node", "1"}}, {}, ATTENDED_APART); }

TEST(TasksApart, StartAsEachIsReadyAndEndWithoutThoseThatNeverCame) {
  Rig rig = three_apart();
  for (int step = 0; step < 3; ++step) rig.obey(2);
  EXPECT_EQ(rig.status().phase(), Status::RUNNING);
  EXPECT_EQ(rig.status().tasks(0).state(), Status::Task::WAITING);
  EXPECT_EQ(rig.status().tasks(1).state(), Status::Task::RUNNING);
  rig.send(event::StopAsked{.satisfied = true});
  EXPECT_EQ(rig.agents.size(), 1);
  rig.settle();
  EXPECT_EQ(rig.status().phase(), Status::SUCCEEDED);
  EXPECT_TRUE(rig.agents.empty());
}

TEST(TasksApart, GiveUpOnTheRestAtTheStartTimeout) {
  Rig rig = three_apart();
  rig.pass(std::chrono::minutes(9));
  for (int step = 0; step < 3; ++step) rig.obey(2);
  EXPECT_EQ(rig.agents.size(), 3);
  rig.pass(std::chrono::minutes(1));
  EXPECT_EQ(rig.agents.size(), 1);
  EXPECT_EQ(rig.status().tasks(0).state(), Status::Task::LOST);
  EXPECT_EQ(rig.status().phase(), Status::RUNNING);
}

TEST(TasksApart, GoOnUntilTheLastHasGone) {
  Rig rig = three_apart();
  rig.send(event::Lost{1, {"it never started"}});
  rig.settle();
  EXPECT_EQ(rig.agents.size(), 2);
  EXPECT_THAT(rig.notes, ::testing::ElementsAre("worker-0 was lost: it never started"));
  rig.exit(exit_of(1, 137));
  rig.settle();
  EXPECT_EQ(rig.status().phase(), Status::RUNNING);
  rig.exit(exit_of(2, 1));
  rig.settle();
  EXPECT_EQ(rig.status().phase(), Status::FAILED);
  EXPECT_EQ(rig.status().exit_code(), 137);
}

TEST(TasksApart, FailWhenTheLastSlotIsLost) {
  Rig rig = three_apart();
  rig.settle();
  for (const AllocationId id : {1, 2, 3}) rig.send(event::Lost{id, {"its node is down"}});
  EXPECT_EQ(rig.status().phase(), Status::FAILED);
  EXPECT_EQ(rig.status().cause().message(), "worker-2 on node3 was lost: its node is down");
}

}  // namespace
}  // namespace muster::testing
