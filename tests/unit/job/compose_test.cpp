#include "base/units.hpp"
#include "job/gang.hpp"
#include "support/jobs.hpp"

namespace muster::testing {
namespace {

using ::testing::HasSubstr;

TEST(Compose, ParameterServersBringTheChiefAndPlainWorkersDoNot) {
  EXPECT_EQ(describe_roles(job_of({})), "1 worker");
  EXPECT_EQ(describe_roles(job_of({{"workers", "4"}})), "4 workers");
  EXPECT_EQ(describe_roles(job_of({{"ps", "2"}, {"evaluator", "true"}})), "1 chief, 1 worker, 2 ps, 1 evaluator");
  EXPECT_EQ(describe_roles(job_of({{"chief", "true"}, {"workers", "0"}})), "1 chief");
}

TEST(Compose, RefusesAGangThatCannotTrainOrIsTooLarge) {
  EXPECT_THAT(complaint(try_job({{"workers", "0"}})), HasSubstr("from 1 to"));
  EXPECT_THAT(complaint(try_job({{"workers", "0"}, {"ps", "1"}})), HasSubstr("from 1 to"));
  EXPECT_THAT(complaint(try_job({{"workers", "4000"}, {"ps", "4000"}})), HasSubstr("at most 4096"));
}

TEST(Compose, ARolesAmountStandsOverAnEarlierGeneralOne) {
  const Job job = job_of({{"ps", "1"}, {"memory", "8G"}, {"memory", "PS = 2g, chief=512M"}});
  EXPECT_EQ(job.roles(0).resources().memory(), 512 * mebibyte);
  EXPECT_EQ(job.roles(1).resources().memory(), 8 * gibibyte);
  EXPECT_EQ(job.roles(2).resources().memory(), 2 * gibibyte);
}

TEST(Compose, ChecksAmountsEvenForAbsentRolesAndRefusesADecimalComma) {
  EXPECT_THAT(complaint(try_job({{"memory", "ps=2"}})), HasSubstr("has no unit"));
  EXPECT_THAT(complaint(try_job({{"cpus", "1,5"}})), HasSubstr("ambiguous"));
}

TEST(Compose, ALocalJobLeavesTheUsersFolderOnlyWhenItMust) {
  EXPECT_EQ(job_of({}).layout(), Job::IN_PLACE);
  EXPECT_EQ(job_of({{"output-dir", "out"}}).layout(), Job::FROZEN);
  EXPECT_EQ(job_of({{"mount", "/data"}}).layout(), Job::FROZEN);
  EXPECT_EQ(job_of({{"ship", "true"}}).layout(), Job::SHIPPED);
}

TEST(Compose, APlacementStaysWithinTheWorkingFolder) {
  EXPECT_EQ(job_of({{"mount", "/data/mnist/"}}).mounts(0).destination(), "mnist");
  EXPECT_EQ(job_of({{"mount", "data/mnist"}}).mounts(0).destination(), "data/mnist");
  EXPECT_EQ(job_of({{"mount", "/data:./in/put/"}}).mounts(0).destination(), "in/put");
  for (const char* text : {"/data:/abs", "/data:a/../../b", "/data:.", "/data:", "/"}) {
    EXPECT_THAT(complaint(try_job({{"mount", text}})), HasSubstr("no place within")) << text;
  }
}

TEST(Gang, FillsSlotsInOrderAndSumsTheirResources) {
  const Gang gang(job_of({{"workers", "3"}, {"ps", "1"}, {"tasks-per-node", "2"}, {"cpus", "worker=4"}}));
  ASSERT_EQ(gang.slots.size(), 3);
  EXPECT_EQ(gang.describe_slot(0), "chief-0, worker-0");
  EXPECT_EQ(gang.slots[0].resources.cpus(), 5);
  EXPECT_EQ(gang.describe_slot(2), "ps-0");
}

}  // namespace
}  // namespace muster::testing
