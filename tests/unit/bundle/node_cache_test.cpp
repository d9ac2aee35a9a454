#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <future>
#include <latch>

#include "base/stored_format.hpp"
#include "bundle/cache_slot.hpp"
#include "bundle/formats.pb.h"
#include "bundle/shipping.hpp"

namespace muster::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class Caching : public ShippingTest {
 protected:
  Caching() {
    source.write("lib/module.py", "print()");
    source.write("lib/__pycache__/module.pyc", "bytecode");
    std::filesystem::create_symlink("lib/module.py", source / "link");
  }

  void expect_whole(const CachedTree& tree) const { EXPECT_EQ(picture_of(tree.root), picture_of(source.path(), 0555)); }

  // Trees of one file each, which share nothing.
  BundleRef ship_other(uint64_t seed, size_t size = mebibyte) {
    const TemporaryFolder folder;
    folder.write("file", noise(size, seed));
    return ship(listing_of(folder.path()));
  }

  // Sets the order of use outright, since the disk's clock may not tick between two uses.
  Path build_at(const BundleRef& bundle, int64_t seconds) const {
    Path root = obtain(bundle).root;
    set_time(record_in(root.parent_path()), seconds * 1'000'000'000);
    return root;
  }
};

TEST_F(Caching, ReusesATreeWithoutTheStore) {
  const BundleRef bundle = ship();
  EXPECT_FALSE(obtain(bundle).reused);
  store.reset();
  EXPECT_TRUE(obtain(bundle).reused);
  EXPECT_EQ(store.gets, 0);
}

TEST_F(Caching, ANewTreeLinksToEqualFilesAndFetchesTheRest) {
  source.write("large", noise(mebibyte));
  source.write("retimed", "same");
  const CachedTree old = obtain(ship());
  source.write("new", "package");
  set_time(source / "retimed", 5);
  ::chmod((source / "lib/module.py").c_str(), 0755);
  const CachedTree tree = obtain(ship());
  expect_whole(tree);
  EXPECT_EQ(stat_of(tree.root / "large").inode, stat_of(old.root / "large").inode);
  EXPECT_NE(stat_of(tree.root / "retimed").inode, stat_of(old.root / "retimed").inode);
  EXPECT_EQ(must(node.usage()).trees, 2);
  EXPECT_THAT(must(node.usage()).bytes, AllOf(::testing::Gt(mebibyte), ::testing::Lt(mebibyte + 10'000)));
}

TEST_F(Caching, BytecodeGoesWithTheLastTreeThatHasItsFolder) {
  const Path bytecode = NodeCache::bytecode_in(obtain(ship()).root.parent_path().parent_path());
  for (const auto* folder : {"lib", "lib/gone"}) must(publish_file(bytecode / folder / "__pycache__/a.pyc", "code"));
  must(node.trim(gibibyte));
  EXPECT_TRUE(is_file(bytecode / "lib/__pycache__/a.pyc"));
  EXPECT_FALSE(is_folder(bytecode / "lib/gone"));
  must(node.trim(0));
  EXPECT_FALSE(is_folder(bytecode / "lib"));
}

TEST_F(Caching, ReadsOnlyTheNeededRangesOfAPack) {
  for (const char* name : {"a", "b", "z"}) source.write(name, name);
  source.write("middle", noise(6 * mebibyte));
  const BundleRef bundle = ship();
  const Path root = obtain(bundle).root;
  for (const char* name : {"a", "b", "z"}) must(remove_tree(root / name));
  store.reset();
  expect_whole(obtain(bundle));
  EXPECT_EQ(store.gets, 4);  // The manifest, the index, a with b, and z.
  EXPECT_LT(store.bytes_got, mebibyte);
}

TEST_F(Caching, RepairsEachKindOfDamage) {
  const BundleRef bundle = ship();
  const CachedTree running = obtain(bundle);
  const Path& root = running.root;
  const auto replace_by_link = [](const Path& path, const Path& target) {
    must(remove_tree(path));
    std::filesystem::create_symlink(target, path);
  };
  const std::vector<std::function<void()>> damages = {
      [&] { must(remove_tree(root / "lib/module.py")); },
      [&] { must(remove_tree(root / "lib")); },
      [&] { must(remove_tree(root)); },
      [&] { must(remove_tree(record_in(root.parent_path()))); },
      [&] { overwrite(record_in(root.parent_path()), "junk"); },
      [&] { overwrite(root / "lib/module.py", "longer than before"); },
      [&] { set_time(root / "lib/module.py", 1); },
      [&] { ::chmod((root / "lib/module.py").c_str(), 0); },
      [&] { replace_by_link(root / "link", "elsewhere"); },
      [&] { replace_by_link(root / "lib", source / "lib"); },
  };
  const Contents before = picture_of(source.path());
  for (size_t number = 0; number < damages.size(); ++number) {
    SCOPED_TRACE(number);
    damages[number]();
    EXPECT_FALSE(obtain(bundle).reused);
    expect_whole(running);
    EXPECT_TRUE(obtain(bundle).reused);
  }
  EXPECT_EQ(picture_of(source.path()), before);
}

TEST_F(Caching, BytecodeThatPythonAddsOrReplacesIsNoDamage) {
  const BundleRef bundle = ship();
  const Path root = obtain(bundle).root;
  must(publish_file(root / "lib/__pycache__/other.pyc", "new", 0644));
  must(publish_file(root / "lib/__pycache__/module.pyc", "compiled again", 0644));
  EXPECT_TRUE(obtain(bundle).reused);
}

TEST_F(Caching, DoesNotBorrowADamagedFile) {
  overwrite(obtain(ship()).root / "lib/module.py", "damaged by root");
  source.write("new", "package");
  expect_whole(obtain(ship()));
}

TEST_F(Caching, ReadsATreeInFullAfterABoot) {
  const BundleRef bundle = ship();
  const Path root = obtain(bundle).root;
  overwrite(root / "lib/module.py", std::string(7, '\0'));
  set_time(root / "lib/module.py", stat_of(source / "lib/module.py").modified_ns);
  const StoredFormat format{"tree-record", 1};
  auto record = must(format.decode<stored::TreeRecord>(must(read_file(record_in(root.parent_path()))), "record"));
  record.set_boot("an earlier one");
  overwrite(record_in(root.parent_path()), format.encode(record));
  expect_whole(obtain(bundle));
  EXPECT_TRUE(obtain(bundle).reused);
}

TEST_F(Caching, BuildsWhileTheUploadRuns) {
  Upload upload = must(plan());
  supply.await_pack = [&](const std::string& pack) {
    EXPECT_THAT(upload.missing_packs(), ::testing::ElementsAre(pack));
    return upload.send({});
  };
  expect_whole(obtain(upload.bundles()[0]));
}

TEST_F(Caching, JobsShareOneFetch) {
  const BundleRef bundle = ship();
  std::vector<std::future<CachedTree>> jobs(4);
  for (auto& job : jobs) job = std::async(std::launch::async, [&] { return obtain(bundle); });
  for (auto& job : jobs) expect_whole(job.get());
  EXPECT_EQ(store.gets, 2);
}

TEST_F(Caching, AJobThatWaitsForAnotherCanBeStoppedAndHoldsUpNoOtherTree) {
  const BundleRef bundle = ship();
  std::latch fetching(1);
  std::latch arrived(1);
  const Supply slow{.store = &store, .await_pack = [&](const std::string&) {
                      fetching.count_down();
                      arrived.wait();
                      return Result<>();
                    }};
  auto first = std::async(std::launch::async, [&] { return must(node.obtain(bundle, slow)); });
  fetching.wait();
  std::stop_source stop;
  auto second = std::async(std::launch::async, [&] { return node.obtain(bundle, {&store, {}, stop.get_token()}); });
  obtain(ship_other(1));
  must(node.trim(0));
  stop.request_stop();
  EXPECT_EQ(second.get().error().kind, Error::Kind::cancelled);
  arrived.count_down();
  expect_whole(first.get());
}

TEST_F(Caching, AFailedBuildPublishesNothing) {
  const BundleRef bundle = ship();
  must(remove_tree(first_pack()));
  EXPECT_THAT(complaint(node.obtain(bundle, supply)), HasSubstr("cannot get lib/"));
  EXPECT_EQ(must(node.usage()).trees, 0);
  expect_whole(obtain(ship()));
}

TEST_F(Caching, CleansUpAfterCrashesAndLeavesOtherThingsAlone) {
  const BundleRef bundle = ship();
  const Path own_draft = CacheSlot::of_tree(scratch / "node", bundle.tree()).draft();
  const Path other_draft = CacheSlot::of_tree(scratch / "node", "another").draft();
  for (const Path& draft : {own_draft, other_draft}) must(publish_file(files_in(draft) / "half", "written"));
  scratch.write("node/tree-notes.draft/mine", "the user's");
  expect_whole(obtain(bundle));
  EXPECT_FALSE(is_folder(other_draft));
  must(node.trim(0));
  EXPECT_EQ(contents_of(scratch / "node"), (Contents{{"tree-notes.draft/mine", "the user's"}}));
}

TEST_F(Caching, EvictsTheLongestUnusedAndNeverATreeInUse) {
  const CachedTree running = obtain(ship_other(0));
  set_time(record_in(running.root.parent_path()), 0);
  const BundleRef favourite = ship_other(1);
  const Path used_again = build_at(favourite, 1);
  const Path older = build_at(ship_other(2), 2);
  const Path newer = build_at(ship_other(3), 3);
  obtain(favourite);
  must(node.trim(3 * mebibyte + 10'000));
  EXPECT_FALSE(is_folder(older));
  EXPECT_TRUE(is_folder(newer) && is_folder(used_again));
  must(node.trim(0));
  EXPECT_EQ(must(node.usage()).trees, 1);
  EXPECT_TRUE(is_file(running.root / "file"));
}

TEST_F(Caching, StaysWithinItsLimits) {
  for (size_t tree = 0; tree < NodeCache::trees_limit + 2; ++tree) obtain(ship_other(tree, 10));
  EXPECT_EQ(must(node.usage()).trees, NodeCache::trees_limit);
  node = must(NodeCache::open(scratch / "small", 5 * mebibyte / 2));
  for (size_t tree = 0; tree < 4; ++tree) obtain(ship_other(tree));
  EXPECT_EQ(must(node.usage()).trees, 2);
}

TEST_F(Caching, RefusesAFolderThatOthersControl) {
  ::chmod((scratch / "node").c_str(), 0777);
  EXPECT_THAT(complaint(NodeCache::open(scratch / "node")),
              AllOf(HasSubstr("by other users"), HasSubstr("node-cache")));
  const Path foreign = ::geteuid() == 0 && ::chown((scratch / "node").c_str(), 1, 1) == 0 ? scratch / "node" : "/";
  EXPECT_THAT(complaint(NodeCache::open(foreign)), AllOf(HasSubstr("another user"), HasSubstr("node-cache")));
  EXPECT_THAT(complaint(NodeCache::open(source / "link/below")), HasSubstr("node-cache"));
}

// Runs the checks in a child process, which mounts a disk that only it can see.
class OwnDisk : public Caching {
 protected:
  void on_disk(unsigned long flags, const char* settings, const std::function<void()>& checks) const {
    const auto child = [&] {
      const std::string user = fmt("0 {} 1", ::geteuid());
      const std::string group = fmt("0 {} 1", ::getegid());
      const auto set = [](const Path& name, std::string_view value) {
        must(write_all(must(open_file("/proc/self" / name, O_WRONLY)).get(), value, name.native()));
      };
      if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) must(Result<>(fail_errno("make", "a namespace")));
      set("setgroups", "deny");
      set("uid_map", user);
      set("gid_map", group);
      if (::mount("none", disk.c_str(), "tmpfs", flags, settings) != 0) must(Result<>(fail_errno("mount", "a disk")));
      checks();
      std::_Exit(HasFailure() ? 1 : 0);
    };
    EXPECT_EXIT(child(), ::testing::ExitedWithCode(0), "");
  }

  Path disk = scratch / "node";
};

TEST_F(OwnDisk, RefusesNoexec) {
  on_disk(MS_NOEXEC, "mode=700",
          [&] { EXPECT_THAT(complaint(NodeCache::open(disk)), AllOf(HasSubstr("noexec"), HasSubstr("node-cache"))); });
}

TEST_F(OwnDisk, MakesRoomOrSaysSoBeforeFetching) {
  on_disk(0, "mode=700,size=1500k", [&] {
    const Path first = obtain(ship_other(1)).root;
    const CachedTree running = obtain(ship_other(2));
    EXPECT_FALSE(is_folder(first));
    const BundleRef third = ship_other(3);
    EXPECT_THAT(complaint(node.obtain(third, supply)), AllOf(HasSubstr("free"), HasSubstr("node-cache")));
    EXPECT_EQ(store.gets, 1);
  });
}

}  // namespace
}  // namespace muster::testing
