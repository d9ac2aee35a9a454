#include "bundle/relocation.hpp"

#include <rapidcheck.h>

#include "bundle/shipping.hpp"

namespace muster::testing {
namespace {

using namespace std::string_literals;

std::string relocated(std::string_view contents, const std::string& root = "/R") {
  const TemporaryFolder folder;
  const Relocation relocation{Prefixes({"/a/env/", "/a/env/inner", "/base", "/bin", "/"}), root};
  const Fd out = must(open_file(folder / "out", O_WRONLY | O_CREAT));
  const uint64_t size = must(relocation.copy(folder.write("in", contents), out.get(), "out"));
  EXPECT_EQ(size, stat_of(folder / "out").size);
  return must(read_file(folder / "out"));
}

TEST(Relocation, PutsTheRootBeforeWholePrefixes) {
  EXPECT_EQ(relocated("/a/env"), "/R/a/env");
  EXPECT_EQ(relocated("home = /base/bin\r\n"), "home = /R/base/bin\r\n");
  EXPECT_EQ(relocated("'/a/env/inner':\"/base\""), "'/R/a/env/inner':\"/R/base\"");
  EXPECT_EQ(relocated("-I/a/env/x -Wl,-rpath,/base ${X:-/base}"), "-I/R/a/env/x -Wl,-rpath,/R/base ${X:-/R/base}");
  EXPECT_EQ(relocated("file:///a/env"), "file:///R/a/env");
  EXPECT_EQ(relocated("/a/env/base"), "/R/a/env/base");
}

TEST(Relocation, LeavesOtherPathsAlone) {
  for (const char* text : {"", "/a/env2", "/a/env.old", "/a/env-b", "/x/a/env", "./base", "~/base", "${ROOT}/base",
                           "http://base/x", "/my-x/base", "/a/envé", "/other"}) {
    EXPECT_EQ(relocated(text), text);
  }
}

TEST(Relocation, GrowsABinaryStringOnlyIntoItsPadding) {
  EXPECT_EQ(relocated("\0/a/env/lib\0\0\0x"s), "\0/R/a/env/lib\0x"s);
  EXPECT_EQ(relocated("\0/a/env:/base\0\0\0\0\0\0x"s), "\0/R/a/env:/R/base\0\0x"s);
  for (const auto& tight : {"\0/a/env/lib\0\0x"s, "\0/a/env:/base\0\0\0\0x"s, "\0/a/env\0\0"s, "\0/a/env"s}) {
    EXPECT_EQ(relocated(tight), tight);
  }
}

TEST(Relocation, AScriptWhoseFirstLineWouldFailUsesThePath) {
  const std::string deep = "/" + std::string(120, 'd');
  EXPECT_EQ(relocated("#!/a/env/bin/python\nx"), "#!/R/a/env/bin/python\nx");
  EXPECT_EQ(relocated("#!/a/env/bin/python\nx", deep), "#!/usr/bin/env python\nx");
  EXPECT_EQ(relocated("#! /a/env/bin/python -E\nx", "/my cache"), "#!/usr/bin/env -S python -E\nx");
  EXPECT_EQ(relocated("#!/bin/sh\n/base", deep), "#!/bin/sh\n" + deep + "/base");
}

// The first window ends 16 KiB before the end of the first chunk.
TEST(RelocationProperty, WhereAPathLiesInALargeFileMakesNoDifference) {
  EXPECT_TRUE(rc::check([] {
    const std::string lines =
        *rc::gen::element(" /a/env/x:/base /x/a/env /a/env2\n"s, "\0/base:/a/env\0\0\0\0\0\0x/base\0"s);
    const std::string lead(chunk_size - 17 * kibibyte - *rc::gen::inRange<size_t>(0, 100), ' ');
    const std::string one = relocated(lines);
    std::string contents = lead;
    std::string expected = lead;
    for (int count = 0; count < 800; ++count) {
      contents += lines;
      expected += one;
    }
    RC_ASSERT(one != lines);
    RC_ASSERT(relocated(contents).compare(expected) == 0);
  }));
}

class Relocating : public ShippingTest {
 protected:
  Relocating() {
    source.write("a/env/script", "#!/a/env/python\n", 0755);
    source.write("a/env/module.pyc", "/a/env/module.py");
    source.write("a/env/data", "/a/env");
    source.write("a/env/large", lead + "/a/env");
    std::filesystem::create_symlink("/a/env/script", source / "a/env/inside");
    std::filesystem::create_symlink("/a/env2/script", source / "a/env/outside");
  }

  BundleRef ship_environment() {
    Listing listing = listing_of(source.path());
    listing.prefixes = {"/a/env"};
    for (Item& item : listing.items) item.relocatable = item.path != "a/env/data";
    return ship(listing);
  }

  void expect_relocated(const std::string& root) const {
    Contents found = contents_of(root + "/a/env");
    EXPECT_TRUE(found.extract("large").mapped() == lead + root + "/a/env");
    EXPECT_EQ(found, (Contents{{"script", "#!" + root + "/a/env/python\n"},
                               {"module.pyc", "/a/env/module.py"},
                               {"data", "/a/env"},
                               {"inside", "-> " + root + "/a/env/script"},
                               {"outside", "-> /a/env2/script"}}));
    EXPECT_EQ(stat_of(root + "/a/env/script").modified_ns, stat_of(source / "a/env/script").modified_ns);
    EXPECT_EQ(stat_of(root + "/a/env/script").mode & 0555, 0555);
  }

  std::string lead = std::string(chunk_size - 3, ' ');  // Puts the prefix across two chunks.
};

TEST_F(Relocating, ACopyPointsAtItself) { expect_relocated(copy(ship_environment())); }

TEST_F(Relocating, EachCachedTreePointsAtItselfAndNeedsNoFetchForThat) {
  const CachedTree old = obtain(ship_environment());
  source.write("new", "");
  const BundleRef bundle = ship_environment();
  const CachedTree tree = obtain(bundle);
  EXPECT_EQ(store.gets, 1);
  expect_relocated(old.root);
  expect_relocated(tree.root);
  EXPECT_TRUE(obtain(bundle).reused);

  overwrite(tree.root / "a/env/script", "damaged");
  EXPECT_FALSE(obtain(bundle).reused);
  EXPECT_EQ(store.gets, 1);
  expect_relocated(tree.root);
}

TEST_F(Relocating, ACacheThatWasMovedIsRelocatedAgain) {
  const BundleRef bundle = ship_environment();
  obtain(bundle);
  std::filesystem::rename(scratch / "node", scratch / "moved");
  node = must(NodeCache::open(scratch / "moved"));
  expect_relocated(obtain(bundle).root);
}

}  // namespace
}  // namespace muster::testing
