#include <rapidcheck.h>

#include "bundle/manifest.hpp"
#include "bundle/shipping.hpp"

namespace muster::testing {
namespace {

using ::testing::HasSubstr;

template <class T>
T one_of(const std::vector<T>& choices) {
  return choices[*rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, choices.size()))];
}

// The names sort on both sides of the slash, and one is not UTF-8.
void generate_tree(const Path& root) {
  std::vector<Path> folders{root};
  for (int count = *rc::gen::inRange(0, 20); count > 0; --count) {
    const Path path = one_of(folders) / one_of<std::string>({"a", "a b", "a-", "a.b", "a0", "...", "\n", "\xff\xfe",
                                                             "é", "-r", "\\", std::string(255, 'n')});
    if (describe_item(path, "")) continue;
    const int kind = one_of<int>({0, 0, 0, 1, 1, 2});
    if (kind == 0) {
      const auto size = one_of<size_t>({0, 0, 1, 1, 20, 20, 5000, chunk_size, chunk_size + 1, 2 * chunk_size + 7});
      must(publish_file(path, one_of<int>({0, 1}) == 0 ? noise(size, one_of<int>({1, 2})) : std::string(size, 'x')));
      ::chmod(path.c_str(), one_of<mode_t>({0600, 0644, 0666, 0700, 0755}));
      set_time(path, one_of<int64_t>({-1'000'000'000, 0, 1'700'000'000'123'456'789, 1'700'000'000'999'999'999}));
    } else if (kind == 1) {
      must(make_folders(path));
      ::chmod(path.c_str(), one_of<mode_t>({0700, 0755, 0777}));
      folders.push_back(path);
    } else {
      std::filesystem::create_symlink(one_of<std::string>({"a", "..", "/no/such/file", "../a b"}), path);
    }
  }
}

TEST(RoundTripProperty, EveryTreeArrivesAsItWasEvenAfterAnother) {
  EXPECT_TRUE(rc::check([] {
    Shipping shipping;
    for (int round = 0; round < 2; ++round) {
      generate_tree(shipping.source.path());
      const BundleRef bundle = shipping.ship();
      RC_ASSERT(picture_of(shipping.copy(bundle)) == picture_of(shipping.source.path()));
      RC_ASSERT(picture_of(shipping.obtain(bundle).root) == picture_of(shipping.source.path(), 0555));
      RC_ASSERT(shipping.obtain(bundle).reused);
    }
  }));
}

using RoundTrip = ShippingTest;

TEST_F(RoundTrip, AddsParentsAndKeepsTheLaterOfTwoItems) {
  const Item first = must(describe_item(source.write("first", "1"), "deep/down/file"));
  const Item second = must(describe_item(source.write("second", "2", 0444), "deep/down/file"));
  const BundleRef bundle = ship({.items = {first, second}});
  const Path folder = copy(bundle);
  EXPECT_EQ(contents_of(folder), (Contents{{"deep/down/file", "2"}}));
  EXPECT_EQ(stat_of(folder / "deep/down/file").mode, 0644);
  EXPECT_EQ(bundle.files(), 1);
  EXPECT_EQ(bundle.bytes(), 1);
}

TEST_F(RoundTrip, RefusesAFolderThatIsNotEmpty) {
  source.write("file", "1");
  EXPECT_THAT(complaint(copy_bundle(ship(), supply, source.path())), HasSubstr("is not empty"));
}

TEST_F(RoundTrip, DamageAtAnyByteOfAPackIsAnErrorThatNamesTheFile) {
  source.write("raw.txt", "short");
  source.write("zipped.txt", std::string(500, 'x'));
  const BundleRef bundle = ship();
  const std::string pack = must(read_file(first_pack()));
  for (size_t place = 0; place < pack.size(); ++place) {
    std::string flipped = pack;
    flipped[place] = static_cast<char>(~flipped[place]);
    for (const std::string& damaged : {flipped, pack.substr(0, place)}) {
      overwrite(first_pack(), damaged);
      const auto copied = copy_bundle(bundle, supply, temporary_name(scratch / "copy"));
      EXPECT_THAT(complaint(copied), ::testing::ContainsRegex("cannot get .*txt: .* is damaged")) << place;
    }
  }
}

TEST_F(RoundTrip, RefusesADamagedManifestAndOneOfAnotherTree) {
  source.write("file", "1");
  BundleRef bundle = ship();
  source.write("file", "2");
  const BundleRef other = ship();
  overwrite(scratch / "store" / bundle.manifest(), "junk", O_APPEND);
  EXPECT_THAT(complaint(copy_bundle(bundle, supply, scratch / "a")), HasSubstr("is damaged"));
  bundle.set_manifest(other.manifest());
  EXPECT_THAT(complaint(copy_bundle(bundle, supply, scratch / "a")), HasSubstr("is damaged"));
}

class Escape : public ShippingTest {
 protected:
  // A name that ends in @ is a link to the client's folder, and one that ends in # is a folder.
  BundleRef forge(const std::vector<std::string>& names, uint64_t size = 0) {
    stored::Tree tree;
    for (std::string name : names) {
      auto& entry = *tree.add_entries();
      if (name.ends_with('@')) entry.set_kind(stored::Entry::LINK);
      if (name.ends_with('#')) entry.set_kind(stored::Entry::FOLDER);
      if (entry.kind() != stored::Entry::FILE) name.pop_back();
      entry.set_path(name);
      entry.set_target(source.path());
      entry.set_size(size);
      entry.set_chunks(std::string(chunk_count(size) * sizeof(Digest), 'x'));
    }
    stored::Manifest manifest;
    manifest.set_tree(tree.SerializeAsString());
    BundleRef bundle;
    bundle.set_tree(tree_hash(manifest));
    bundle.set_manifest("forged");
    must(store.put("forged", encode_manifest(manifest)));
    return bundle;
  }
};

TEST_F(Escape, ManifestsThatLeaveTheTreeAreRefused) {
  ASSERT_TRUE(copy_bundle(forge({"a#", "a/b", "c@"}), supply, scratch / "honest"));
  const std::vector<std::vector<std::string>> attempts = {{"../out"},
                                                          {"..#", "../out"},
                                                          {"a#", "a/..#", "a/../..#", "a/../../out"},
                                                          {source / "out"},
                                                          {"a@", "a/out"},
                                                          {"a@", "a#", "a/out"},
                                                          {"a@", "a"},
                                                          {"a#", "a//out"},
                                                          {std::string("..\0x#", 5)},
                                                          {""}};
  for (const auto& names : attempts) {
    const BundleRef bundle = forge(names);
    EXPECT_THAT(complaint(copy_bundle(bundle, supply, scratch / "in/copy")), HasSubstr("refusing")) << names.back();
    EXPECT_THAT(complaint(node.obtain(bundle, supply)), HasSubstr("refusing")) << names.back();
  }
  EXPECT_TRUE(contents_of(source.path()).empty());
  EXPECT_FALSE(is_folder(scratch / "in"));
}

TEST_F(Escape, AChunkWithNoPackIsRefused) {
  EXPECT_THAT(complaint(copy_bundle(forge({"a"}, 1), supply, scratch / "copy")), HasSubstr("packs is malformed"));
}

TEST_F(Escape, TheClientRefusesSuchAListingBeforeStoringAnything) {
  const Item file = must(describe_item(source.write("file", "1"), "link/file"));
  const Item link{.path = "link", .kind = Item::Kind::link, .target = "/"};
  EXPECT_THAT(complaint(Upload::plan({{.items = {link, file}}}, store, options)), HasSubstr("`link` is not a folder"));
  EXPECT_EQ(store.puts, 0);
}

}  // namespace
}  // namespace muster::testing
