#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <map>
#include <random>

#include "bundle/chunk.hpp"
#include "bundle/node_cache.hpp"
#include "bundle/upload.hpp"
#include "support/support.hpp"

namespace muster::testing {

// Bytes that do not compress.
inline std::string noise(size_t size, uint64_t seed = 1) {
  std::mt19937_64 random(seed);
  std::vector<uint64_t> words(size / 8 + 1);
  for (uint64_t& word : words) word = random();
  return {reinterpret_cast<const char*>(words.data()), size};
}

inline FileStat stat_of(const Path& path) { return must(describe_item(path, "")).stat; }

inline void set_time(const Path& path, int64_t modified_ns) {
  const timespec time{modified_ns / 1'000'000'000, modified_ns % 1'000'000'000};
  const std::array times{time, time};
  ASSERT_EQ(::utimensat(AT_FDCWD, path.c_str(), times.data(), 0), 0);
}

// Writes through the file's inode, and so through all its hard links, and puts its mode back.
inline void overwrite(const Path& path, std::string_view data, int flags = O_TRUNC) {
  const mode_t mode = stat_of(path).mode;
  ::chmod(path.c_str(), 0600);
  must(write_all(must(open_file(path, O_WRONLY | flags)).get(), data, path.native()));
  ::chmod(path.c_str(), mode);
}

inline Listing listing_of(const Path& folder) {
  Listing listing;
  must(add_tree(listing, folder, ""));
  return listing;
}

using Contents = std::map<std::string, std::string>;

// Each file's contents and each link's target.
inline Contents contents_of(const Path& folder) {
  Contents contents;
  for (const Item& item : listing_of(folder).items) {
    if (item.kind == Item::Kind::file) contents[item.path] = must(read_file(item.source));
    if (item.kind == Item::Kind::link) contents[item.path] = "-> " + item.target;
  }
  return contents;
}

// All that a tree should keep. Files' modes are taken through `mask`.
inline Contents picture_of(const Path& folder, mode_t mask = 0777) {
  Contents picture = contents_of(folder);
  for (const Item& item : listing_of(folder).items) {
    std::string& seen = picture[item.path];
    if (item.kind == Item::Kind::folder) seen = fmt("folder {:o}", item.stat.mode);
    if (item.kind != Item::Kind::file) continue;
    seen = fmt("{} {:o} {}", to_hex(bytes_of(sha256(seen))), item.stat.mode & mask, item.stat.modified_ns);
  }
  return picture;
}

// A folder store that counts its calls, and can refuse puts.
class WatchedStore final : public Store {
 public:
  explicit WatchedStore(const Path& root) : store_(root) {}

  Result<> put(const std::string& name, std::string_view data) override {
    if (puts++ >= puts_allowed) return fail(Error::Kind::unreachable, "the store went away");
    return store_.put(name, data);
  }
  Result<std::string> get(const std::string& name, std::optional<Range> range) override {
    auto data = store_.get(name, range);
    ++gets;
    if (data) bytes_got += data->size();
    return data;
  }
  Result<std::vector<Entry>> list(const std::string& folder) override { return store_.list(folder); }
  Result<> remove(const std::string& name) override { return store_.remove(name); }
  std::string location() const override { return store_.location(); }

  void reset() { puts = gets = bytes_got = 0; }

  std::atomic<size_t> puts = 0;
  std::atomic<size_t> gets = 0;
  std::atomic<size_t> bytes_got = 0;
  size_t puts_allowed = SIZE_MAX;

 private:
  FolderStore store_;
};

// A client's folder, a store and a node.
struct Shipping {
  TemporaryFolder source;
  TemporaryFolder scratch;
  WatchedStore store{scratch / "store"};
  Upload::Options options{.area = "env", .cache = scratch / "cache"};
  Supply supply{.store = &store};
  NodeCache node = must(NodeCache::open(scratch / "node"));

  Result<Upload> plan() { return Upload::plan({listing_of(source.path())}, store, options); }

  BundleRef ship(const Listing& listing) {
    Upload upload = must(Upload::plan({listing}, store, options));
    must(upload.send({}));
    store.reset();
    return upload.bundles().front();
  }
  BundleRef ship() { return ship(listing_of(source.path())); }

  Path copy(const BundleRef& bundle) const {
    Path folder = temporary_name(scratch / "copy");
    must(copy_bundle(bundle, supply, folder));
    return folder;
  }
  CachedTree obtain(const BundleRef& bundle) const { return must(node.obtain(bundle, supply)); }

  Path first_pack() const { return scratch / "store/env/packs" / must(list_folder(scratch / "store/env/packs")).at(0); }
};

class ShippingTest : public ::testing::Test, public Shipping {};

}  // namespace muster::testing
