#include "staging/trim.hpp"

#include "staging/job_files.hpp"
#include "support/support.hpp"

namespace muster::testing {
namespace {

class Trim : public ::testing::Test {
 protected:
  // A job that uses one pack.
  JobFiles submit(const std::string& id, const std::string& pack, bool ended) {
    JobFiles files(store, id);
    Pin pin;
    pin.add_blobs(pack);
    must(files.put_pin(pin));
    if (!has(pack)) must(store.put(pack, "data"));
    must(files.put_shipment({}));
    must(store.put(files.results_area() + "/packs/p", "model"));
    if (ended) must(files.put_status({}));
    return files;
  }

  void let_a_month_pass() const {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder.path())) {
      last_write_time(entry, entry.last_write_time() - std::chrono::days(30));
    }
  }

  void trim() { must(trim_staging(store, unix_time() - staging_retention)); }
  bool has(const std::string& name) const { return is_file(folder / name); }

  TemporaryFolder folder;
  FolderStore store{folder.path()};
};

TEST_F(Trim, AnOldPackStaysOnlyIfAJobRunsOnItOrUsedItLately) {
  submit("ended", "env/packs/unused", true);
  submit("running", "env/packs/pinned", false);
  submit("earlier", "code/packs/reused", true);
  must(submit("removed", "code/packs/orphan", false).remove());
  let_a_month_pass();
  submit("recent", "code/packs/reused", true);
  must(store.put("env/packs/on-its-way", "data"));
  trim();
  EXPECT_FALSE(has("env/packs/unused"));
  EXPECT_FALSE(has("code/packs/orphan"));
  EXPECT_TRUE(has("env/packs/pinned"));
  EXPECT_TRUE(has("code/packs/reused"));
  EXPECT_TRUE(has("env/packs/on-its-way"));
}

TEST_F(Trim, ResultsGoOnlyLongAfterTheyWereFetched) {
  submit("never", "code/packs/a", true);
  must(submit("early", "code/packs/a", true).mark_fetched());
  const JobFiles late = submit("late", "code/packs/a", true);
  let_a_month_pass();
  must(late.mark_fetched());
  trim();
  EXPECT_TRUE(has("jobs/never/results/packs/p"));
  EXPECT_TRUE(has("jobs/late/results/packs/p"));
  EXPECT_FALSE(has("jobs/early/results/packs/p"));
  EXPECT_TRUE(has("jobs/early/status"));
}

TEST_F(Trim, ADamagedPinStopsTheSweep) {
  submit("old", "env/packs/a", true);
  let_a_month_pass();
  must(store.put("uses/new", "garbage"));
  EXPECT_FALSE(trim_staging(store, unix_time() - staging_retention));
  EXPECT_TRUE(has("env/packs/a"));
}

}  // namespace
}  // namespace muster::testing
