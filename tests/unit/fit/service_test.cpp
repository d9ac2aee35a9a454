#include "fit/task/service.hpp"

#include "base/units.hpp"
#include "fit/task/host.hpp"
#include "support/support.hpp"

namespace muster::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr auto measured_costs =
    R"({"seconds": [1, 1, 1], "scratch": [0, 0, 0], "out_speed": 1e6, "in_speed": 1e6, "latency": 0, "burden": 0})";

// On a GPU with 10,000 bytes free. The first buffer must make way for the second.
std::string request_with(std::string_view measurements) {
  const auto operation = [](std::string_view inputs, std::string_view outputs) {
    return fmt(R"({{"name": "op", "inputs": [{}], "outputs": [{}], "after": [], "scratch": 0, "repeatable": false}})",
               inputs, outputs);
  };
  return fmt(R"({{"graph": {{"buffers": [{0}, {0}], "operations": [{1}, {2}, {3}]}}, "machine": "m", "resident": 100,
                 "held": 100, "gpu_free": 10000, "headroom_percent": 0, "budget": 0, "measurements": {4},
                 "pooled": false, "proposal": null}})",
             R"({"size": 1000, "pinned": false, "result": false})", operation("", "0"), operation("", "1"),
             operation("0", ""), measurements);
}

class FitService : public ::testing::Test {
 protected:
  void install(uint64_t budget) {
    must(fit::install({budget, 0, folder / "fit", "muster", folder / "cache", folder / "reports"}, variables));
  }
  Result<std::string> ask(std::string_view measurements) { return fit::answer(request_with(measurements), variables); }

  TemporaryFolder folder;
  Variables variables{{"MUSTER_ROLE", "worker"}, {"MUSTER_INDEX", "3"}};
};

}  // namespace

TEST_F(FitService, AsksForMeasurementsOnceForAllBudgets) {
  install(1100);
  EXPECT_THAT(must(ask("null")), Not(HasSubstr("actions")));
  EXPECT_FALSE(fit::has_planned(folder / "fit", "worker-3"));
  EXPECT_THAT(must(ask(measured_costs)), HasSubstr("measured now"));
  EXPECT_TRUE(fit::has_planned(folder / "fit", "worker-3"));
  EXPECT_THAT(must(ask("null")), HasSubstr("from the cache; the report is fit-worker-3.2.svg"));
  install(0);
  EXPECT_THAT(must(ask("null")), AllOf(HasSubstr(R"("budget":9100)"), HasSubstr("fits as it is")));
  install(1099);
  EXPECT_THAT(complaint(ask("null")), HasSubstr("The smallest budget that works is --fit 2K"));
}

TEST_F(FitService, MeasuresAgainIfTheCacheIsDamaged) {
  install(1100);
  must(ask(measured_costs));
  folder.write("cache/fit-plans/" + must(list_folder(folder / "cache/fit-plans")).at(0), "muster fit-plan 1\nrubbish");
  EXPECT_THAT(must(ask("null")), Not(HasSubstr("actions")));
}

TEST_F(FitService, RefusesAMalformedRequest) {
  install(1100);
  const std::string whole = request_with(measured_costs);
  for (size_t size = 0; size < whole.size(); size += 7) {
    EXPECT_THAT(complaint(fit::answer(whole.substr(0, size), variables)), HasSubstr("malformed"));
  }
  EXPECT_THAT(
      complaint(ask(R"({"seconds": [1], "scratch": [0], "out_speed": 1, "in_speed": 1, "latency": 0, "burden": 0})")),
      HasSubstr("do not describe this step"));
}

TEST(FitHost, RefusesASwapFolderInRamOrMissing) {
  EXPECT_THAT(complaint(fit::check_swap_folder("/dev/shm")), HasSubstr("is in RAM"));
  EXPECT_THAT(complaint(fit::check_swap_folder(TemporaryFolder() / "none")), HasSubstr("MUSTER_SWAP_DIR"));
}

TEST(FitHost, FreeMemoryIsTheLeastThatAnyGroupAboveAllows) {
  const TemporaryFolder root;
  root.write("proc/meminfo", "MemTotal:  900 kB\nMemAvailable:   800 kB\n");
  EXPECT_EQ(must(fit::free_memory(root.path())), 800 * kibibyte);
  root.write("proc/self/cgroup", "0::/job/step\n");
  root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
  root.write("sys/fs/cgroup/job/memory.max", "5000\n");
  root.write("sys/fs/cgroup/job/memory.stat", "anon 1000\nfile 3000\n");
  EXPECT_EQ(must(fit::free_memory(root.path())), 4000);
  root.write("proc/self/cgroup", "5:cpu:/\n4:memory:/old\n");
  root.write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "700\n");
  EXPECT_EQ(must(fit::free_memory(root.path())), 700);
}

}  // namespace muster::testing
