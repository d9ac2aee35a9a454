#include <future>

#include "bundle/pack.hpp"
#include "bundle/pack_sender.hpp"
#include "bundle/scan.hpp"
#include "bundle/shipping.hpp"

namespace muster::testing {
namespace {

using ::testing::HasSubstr;

class Uploading : public ShippingTest {
 protected:
  // Each chunk differs and the rest is a hole, so a large file is cheap.
  void write_packs(size_t packs) const {
    const Fd file = must(open_file(source / "large", O_WRONLY | O_CREAT));
    for (size_t chunk = 0; chunk <= (packs - 1) * pack_bytes_limit / chunk_size; ++chunk) {
      ::lseek(file.get(), static_cast<off_t>(chunk * chunk_size), SEEK_SET);
      must(write_all(file.get(), std::to_string(chunk), "large"));
    }
  }
  void expect_arrives(const BundleRef& bundle) const { EXPECT_EQ(picture_of(copy(bundle)), picture_of(source.path())); }
};

TEST_F(Uploading, AnUnchangedTreeCostsNoPutsAndNoGets) {
  source.write("a", "one");
  const BundleRef first = ship();
  const Upload again = must(plan());
  EXPECT_EQ(again.bundles()[0].manifest(), first.manifest());
  EXPECT_TRUE(again.missing_packs().empty());
  EXPECT_THAT(again.blobs(), ::testing::ElementsAre(first.manifest(), "env/packs" / first_pack().filename()));
  EXPECT_EQ(store.puts + store.gets, 0);
}

TEST_F(Uploading, SendsOnlyTheChunksThatTheStoreLacks) {
  const std::string large = noise(3 * chunk_size);
  source.write("large", large);
  ship();
  source.write("large", large + "more");
  source.write("copy", large);
  source.write("same-1", "twice");
  source.write("same-2", "twice");
  EXPECT_EQ(must(plan()).missing_bytes(), 9);
  options.cache.clear();
  EXPECT_EQ(must(plan()).missing_bytes(), 9);
  expect_arrives(ship());
}

TEST_F(Uploading, CompressesAndLeavesAloneWhatWouldGrow) {
  source.write("text", std::string(chunk_size, 'x'));
  source.write("noise", noise(chunk_size));
  ship();
  EXPECT_LT(stat_of(first_pack()).size, chunk_size + 300);
}

TEST_F(Uploading, TheIndexOfTheFullestPackFitsItsLimit) {
  stored::PackIndex index;
  index.set_chunks(std::string(pack_chunks_limit * sizeof(Digest), 'x'));
  index.mutable_sizes()->Resize(pack_chunks_limit, chunk_size);
  index.mutable_stored_sizes()->Resize(pack_chunks_limit, chunk_size);
  EXPECT_LE(encode_pack_head(index).size(), pack_head_limit);
}

TEST_F(Uploading, ManySmallFilesMakeSeveralPacks) {
  for (int file = 0; file <= pack_chunks_limit; ++file) source.write(std::to_string(file), std::to_string(file));
  EXPECT_EQ(must(plan()).missing_packs().size(), 2);
  const Path folder = copy(ship());
  EXPECT_EQ(store.gets, 3);
  EXPECT_EQ(contents_of(folder), contents_of(source.path()));
}

TEST_F(Uploading, ListingsShareChunksAndProgressAddsUp) {
  write_packs(2);
  Upload upload = must(Upload::plan({listing_of(source.path()), listing_of(source.path()), {}}, store, options));
  std::vector<std::string> landed;
  Upload::Progress last;
  must(upload.send([&](const std::string& pack, Upload::Progress progress) {
    EXPECT_TRUE(is_file(scratch / "store" / pack));
    landed.push_back(pack);
    last = progress;
  }));
  EXPECT_THAT(landed, ::testing::UnorderedElementsAreArray(upload.missing_packs()));
  EXPECT_EQ(last.done, stat_of(source / "large").size);
  EXPECT_EQ(last.total, last.done);
  expect_arrives(upload.bundles()[1]);
  EXPECT_TRUE(contents_of(copy(upload.bundles()[2])).empty());
}

TEST_F(Uploading, ResumesAfterAnInterruptionAtEachPut) {
  write_packs(3);
  for (size_t allowed = 0; allowed < 4; ++allowed) {
    must(store.remove("env"));
    store.reset();
    store.puts_allowed = allowed;
    EXPECT_THAT(complaint(plan().and_then([](Upload upload) { return upload.send({}); })), HasSubstr("went away"));

    store.puts_allowed = SIZE_MAX;
    const size_t landed = must(store.list("env/packs")).size();
    EXPECT_EQ(landed, std::max<size_t>(allowed, 1) - 1);
    EXPECT_EQ(must(plan()).missing_packs().size(), 3 - landed);
    expect_arrives(ship());
  }
}

TEST_F(Uploading, TwoUploadsAtOnceBothArrive) {
  write_packs(2);
  const Listing smaller = listing_of(source.path());
  source.write("added", "shifts every pack");
  auto other = std::async(std::launch::async, [&] { return ship(smaller); });
  expect_arrives(ship());
  EXPECT_EQ(picture_of(copy(other.get())).at("large"), picture_of(source.path()).at("large"));
}

TEST_F(Uploading, SendsAgainWhatTheStoreLostWhateverTheCacheSays) {
  source.write("a", "contents");
  const BundleRef bundle = ship();
  must(remove_tree(first_pack()));
  expect_arrives(ship());
  std::filesystem::resize_file(first_pack(), stat_of(first_pack()).size - 1);
  expect_arrives(ship());
  overwrite(scratch / "store" / bundle.manifest(), "cut short");
  expect_arrives(ship());
}

TEST_F(Uploading, AFileThatChangesAfterThePlanIsAnErrorAndIsNotStored) {
  for (const std::string_view change : {"edited", "cut", "removed"}) {
    const Path file = source.write("file.txt", "before");
    const int64_t time = stat_of(file).modified_ns;
    Upload upload = must(plan());
    overwrite(file, change);
    set_time(file, time);
    if (change == "removed") must(remove_tree(file));
    EXPECT_THAT(complaint(upload.send({})), HasSubstr("file.txt changed while")) << change;
    EXPECT_TRUE(must(store.list("env/packs")).empty());
  }
}

TEST_F(Uploading, AFileThatWasLongQuietIsStillCheckedForAChange) {
  const Item item = must(describe_item(source.write("file", "before"), "file"));
  PackPlan plan{.sources = {{&item, 0}}};
  plan.pack.set_name("pack");
  plan.pack.mutable_index()->add_sizes(item.stat.size);
  plan.pack.mutable_index()->mutable_chunks()->assign(bytes_of(sha256("before")));
  const auto send_years_later = [&] { return send_packs({&plan, 1}, store, INT64_MAX, {}, [](const PackPlan&) {}); };
  EXPECT_TRUE(send_years_later());
  while (stat_of(item.source).changed_ns == item.stat.changed_ns) overwrite(item.source, "edited");
  set_time(item.source, item.stat.modified_ns);
  EXPECT_THAT(complaint(send_years_later()), HasSubstr("changed while"));
}

TEST_F(Uploading, ALogThatGrowsIsShippedAsItWasPlanned) {
  const Path log = source.write("log", "one\n");
  Upload upload = must(plan());
  overwrite(log, "two\n", O_APPEND);
  must(upload.send({}));
  EXPECT_EQ(contents_of(copy(upload.bundles()[0])), (Contents{{"log", "one\n"}}));
}

TEST_F(Uploading, AFileSavedSinceItWasListedIsShippedWhole) {
  source.write("script", "short");
  const Listing listing = listing_of(source.path());
  source.write("script", "a longer version");
  expect_arrives(ship(listing));
}

TEST_F(Uploading, Stops) {
  source.write("a", "one");
  std::stop_source stop;
  options.stop = stop.get_token();
  Upload upload = must(plan());
  stop.request_stop();
  EXPECT_EQ(upload.send({}).error().kind, Error::Kind::cancelled);
  EXPECT_EQ(plan().error().kind, Error::Kind::cancelled);
}

class Remembering : public ShippingTest {
 protected:
  static constexpr int64_t second = 1'000'000'000;

  // Scans as if the file had last changed this long ago.
  ScannedTree scan(int64_t age_ns, const Listing& listing) const {
    return must(scan_listing(listing, options.cache, stat_of(file).changed_ns + age_ns, {}));
  }
  ScannedTree scan(int64_t age_ns) const { return scan(age_ns, listing_of(source.path())); }

  Path file = source.write("file", "in /a/b");
};

TEST_F(Remembering, ASettledFileIsHashedOnce) {
  const ScannedTree first = scan(10 * second);
  const ScannedTree again = scan(10 * second);
  EXPECT_EQ(first.hashed_bytes, 7);
  EXPECT_EQ(again.hashed_bytes, 0);
  EXPECT_EQ(again.tree.SerializeAsString(), first.tree.SerializeAsString());
}

TEST_F(Remembering, AFileThatMayChangeWithinTheSameTickIsNotTrusted) {
  scan(second);
  EXPECT_EQ(scan(10 * second).hashed_bytes, 7);
}

TEST_F(Remembering, SeesAnEditThatKeepsTheSizeAndTheTime) {
  const FileStat before = stat_of(file);
  scan(10 * second);
  while (stat_of(file).changed_ns == before.changed_ns) overwrite(file, "changed");
  set_time(file, before.modified_ns);
  EXPECT_TRUE(hashes_to("changed", scan(10 * second).tree.entries(0).chunks()));
}

TEST_F(Remembering, KnowsWhichFilesHoldAPrefix) {
  Listing listing = listing_of(source.path());
  listing.prefixes = {"/a/b"};
  EXPECT_FALSE(scan(10 * second, listing).tree.entries(0).relocate());
  listing.items[0].relocatable = true;
  EXPECT_TRUE(scan(10 * second, listing).tree.entries(0).relocate());
  const ScannedTree again = scan(10 * second, listing);
  EXPECT_TRUE(again.tree.entries(0).relocate());
  EXPECT_EQ(again.hashed_bytes, 0);
  listing.prefixes = {"/c"};
  EXPECT_FALSE(scan(10 * second, listing).tree.entries(0).relocate());
}

TEST_F(Remembering, DamagedAndUnwritableCachesAreIgnored) {
  const BundleRef bundle = ship();
  scan(10 * second);
  for (const auto& [name, data] : contents_of(options.cache)) overwrite(options.cache / name, data.substr(0, 60));
  EXPECT_EQ(scan(10 * second).hashed_bytes, 7);
  EXPECT_EQ(must(plan()).missing_bytes(), 0);
  options.cache = file / "not-a-folder";
  EXPECT_EQ(ship().manifest(), bundle.manifest());
}

}  // namespace
}  // namespace muster::testing
