#include "base/units.hpp"
#include "engine/ssh/layout.hpp"
#include "engine/ssh/options.hpp"
#include "engine/ssh/refusal.hpp"
#include "job/gang.hpp"
#include "support/jobs.hpp"

namespace muster::testing {
namespace {

using ::testing::HasSubstr;

// The first host reports 16 cores, and the others 4. All have 8G.
std::string layout_of(Flags flags) {
  Job job = must(try_job(flags));
  std::vector<Resources> reported(job.hosts_size());
  for (Resources& resources : reported) {
    resources.set_cpus(&resources == reported.data() ? 16 : 4);
    resources.set_memory(8 * gibibyte);
  }
  const auto roll = ssh::lay_out(job, reported);
  if (!roll) return complaint(roll);
  std::string text;
  for (const Task& task : Gang(job).tasks) text += roll->posts(roll->placement(task.slot)).host();
  for (const Role& role : job.roles()) text += fmt(" {}={}", role.name(), role.resources().cpus());
  return fmt("{} of {}", text, roll->posts_size());
}

TEST(SshLayout, TasksGetTheLargestEvenShareOfCores) {
  EXPECT_EQ(layout_of({{"hosts", "a,b"}, {"workers", "5"}}), "aaaab worker=4 of 2");
  EXPECT_EQ(layout_of({{"hosts", "a,b"}, {"workers", "20"}}), "aaaaaaaaaaaaaaaabbbb worker=1 of 2");
  EXPECT_EQ(layout_of({{"hosts", "a"}, {"workers", "2"}, {"ps", "1"}, {"cpus", "ps=7"}}),
            "aaaa chief=3 worker=3 ps=7 of 1");
}

TEST(SshLayout, AStatedCapacityStandsOverTheReportedOne) {
  EXPECT_EQ(layout_of({{"hosts", "a slots=1,b slots=6"}, {"workers", "7"}}), "abbbbbb worker=1 of 2");
  EXPECT_EQ(layout_of({{"hosts", "a cpus=2,b memory=20G"}, {"workers", "3"}, {"memory", "8G"}}), "abb worker=2 of 2");
}

TEST(SshLayout, TasksPerNodeMovesTasksInGroups) {
  EXPECT_EQ(layout_of({{"hosts", "a,b"}, {"workers", "6"}, {"tasks-per-node", "2"}}), "aaaabb worker=2 of 2");
}

TEST(SshLayout, IdleHostsStandByOnlyIfTheJobMayRestart) {
  EXPECT_EQ(layout_of({{"hosts", "a memory=1G,b memory=1G,c,d"}, {"memory", "2G"}}), "c worker=4 of 2");
  EXPECT_EQ(layout_of({{"hosts", "a,b,c"}, {"max-restarts", "1"}}), "a worker=16 of 3");
}

TEST(SshLayout, TooLittleRoomNamesBothSides) {
  EXPECT_THAT(layout_of({{"hosts", "a slots=2,b"}, {"workers", "4"}, {"cpus", "3"}}),
              HasSubstr("no room for 4 worker tasks with 3 cores on a (2 slots, 16 cores and 8G), b (4 cores and 8G)"));
}

TEST(SshDestination, APortIsToldFromANumberOfSlotsOrRefused) {
  for (const char* host : {"me@pi", "fd00::1", "ssh://pi:4"}) EXPECT_EQ(must(ssh::destination_of(host)), host);
  for (const std::string host : {"me@pi:2222", "pi:22", "[fd00::1]:2222"}) {
    EXPECT_EQ(must(ssh::destination_of(host)), "ssh://" + host);
  }
  EXPECT_THAT(complaint(ssh::destination_of("pi:4")), HasSubstr("Write `pi slots=4` or `ssh://pi:4`."));
}

TEST(SshRefusal, OnlyAServerThatHungUpIsTriedAgain) {
  const std::string closed = "kex_exchange_identification: Connection closed by remote host\r\n";
  const std::string refused = "me@jump: Permission denied (publickey).\r\n" + closed;
  EXPECT_TRUE(ssh::was_turned_away(closed));
  EXPECT_FALSE(ssh::was_turned_away(refused));
  EXPECT_EQ(ssh::explain_refusal(refused, "pi", "").message,
            "cannot log in to pi: me@jump: Permission denied (publickey)");
}

}  // namespace
}  // namespace muster::testing
