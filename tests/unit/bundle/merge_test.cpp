#include "bundle/merge.hpp"

#include <rapidcheck.h>

#include <ranges>

#include "bundle/shipping.hpp"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;

struct Results : Shipping {
  std::vector<Contribution> contributions;
  TemporaryFolder output;

  void add(const std::string& task, const Contents& files) {
    const TemporaryFolder folder;
    for (const auto& [name, contents] : files) folder.write(name, contents);
    contributions.push_back({task, ship(listing_of(folder.path()))});
  }
  Result<Merged> merge() { return merge_results(contributions, store, output.path()); }
};

class Merging : public ::testing::Test, public Results {};

TEST_F(Merging, TheFirstStandsAndTheOthersAreKeptBesideIt) {
  add("chief", {{"model", "best"}, {"logs/same", "x"}});
  add("worker-1", {{"model", "other"}, {"logs/same", "x"}, {"logs/own", ""}});
  const Merged merged = must(merge());
  EXPECT_EQ(contents_of(output.path()),
            (Contents{{"model", "best"}, {"model.worker-1", "other"}, {"logs/same", "x"}, {"logs/own", ""}}));
  EXPECT_THAT(merged.set_aside, ElementsAre("model.worker-1"));
  EXPECT_EQ(merged.files, 4);
  EXPECT_EQ(merged.bytes, 10);
}

TEST_F(Merging, AFolderThatLosesItsNameTakesItsFilesAlong) {
  add("a", {{"out", "file"}, {"out.b", "taken"}});
  add("b", {{"out/deep/x", "1"}});
  must(merge());
  EXPECT_EQ(contents_of(output.path()), (Contents{{"out", "file"}, {"out.b", "taken"}, {"out.b.2/deep/x", "1"}}));
}

TEST_F(Merging, ShortensANameThatHasNoRoomForItsSuffix) {
  add("a", {{std::string(255, 'n'), "1"}});
  add("b", {{std::string(255, 'n'), "2"}});
  EXPECT_THAT(must(merge()).set_aside, ElementsAre(std::string(253, 'n') + ".b"));
}

TEST_F(Merging, KeepsWhatWasThere) {
  output.write("model", "old");
  output.write("model.before-1", "older");
  output.write("notes", "mine");
  add("a", {{"model", "new"}});
  must(merge());
  EXPECT_EQ(contents_of(output.path()),
            (Contents{{"model", "new"}, {"model.before-1", "older"}, {"model.before-2", "old"}, {"notes", "mine"}}));
}

TEST_F(Merging, NeverWritesThroughALink) {
  const TemporaryFolder outside;
  outside.write("x", "1");
  std::filesystem::create_symlink(outside.path(), source / "sent");
  std::filesystem::create_symlink(outside.path(), output / "here");
  contributions.push_back({"a", ship()});
  add("b", {{"sent/y", "2"}, {"here/x", "1"}});
  must(merge());
  const std::string link = "-> " + outside.path().native();
  EXPECT_EQ(contents_of(output.path()),
            (Contents{{"sent", link}, {"sent.b/y", "2"}, {"here.before-1", link}, {"here/x", "1"}}));
  EXPECT_EQ(contents_of(outside.path()), (Contents{{"x", "1"}}));
}

TEST_F(Merging, AFailedFetchLeavesTheFolderAsItWas) {
  output.write("model", "old");
  add("a", {{"model", "new"}});
  must(remove_tree(first_pack()));
  EXPECT_THAT(complaint(merge()), ::testing::HasSubstr("cannot get model"));
  EXPECT_THAT(must(list_folder(output.path())), ElementsAre("model"));
}

// The names are chosen to collide, with each other and with those that merging makes.
Contents generate_files(const std::string& owner) {
  Contents files;
  for (const char* name : {"x", "x.a", "x.b", "x.b.2", "x.before-1"}) {
    const std::string path = name + *rc::gen::element<std::string>("", "/y", "/y.b");
    if (*rc::gen::arbitrary<bool>()) files[path] = *rc::gen::element<std::string>("common", owner + path);
  }
  return files;
}

TEST(MergeProperty, NothingIsLostAndASecondMergeChangesNothing) {
  EXPECT_TRUE(rc::check([] {
    Results results;
    const std::vector<Contents> owners{generate_files("user"), generate_files("a"), generate_files("b")};
    for (const auto& [name, contents] : owners[0]) results.output.write(name, contents);
    results.add("a", owners[1]);
    results.add("b", owners[2]);
    must(results.merge());

    const Contents merged = contents_of(results.output.path());
    for (const auto& [name, contents] : owners[1]) RC_ASSERT(merged.at(name) == contents);
    for (const auto& [name, contents] : owners | std::views::join) {
      RC_ASSERT(std::ranges::contains(merged | std::views::values, contents));
    }
    const Contents before = picture_of(results.output.path());
    must(results.merge());
    RC_ASSERT(picture_of(results.output.path()) == before);
  }));
}

}  // namespace
}  // namespace muster::testing
