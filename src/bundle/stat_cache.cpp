#include "bundle/stat_cache.hpp"

#include <cstring>
#include <ranges>

#include "base/crypto.hpp"
#include "base/stored_format.hpp"
#include "base/text.hpp"
#include "bundle/chunk.hpp"

namespace muster {
namespace {

constexpr StoredFormat stat_cache_format{"stat-cache", 1};

// A file that is written twice in one tick of its disk's clock keeps its times, and the coarsest tick is two seconds.
// So a file that changed as recently as this is not remembered.
constexpr int64_t racy_ns = 2'000'000'000;

constexpr std::chrono::days unused_lifetime(30);

// The device is left out, because an NFS mount gets a new number on each machine and at each boot.
struct Key {
  uint64_t source_hash;
  uint64_t size;
  int64_t modified_ns;
  int64_t changed_ns;
  uint64_t inode;
  uint64_t relocatable;

  static Key of(const Item& item) {
    const FileStat& stat = item.stat;
    const size_t source_hash = std::hash<std::string>()(item.source);
    return {source_hash, stat.size, stat.modified_ns, stat.changed_ns, stat.inode, item.relocatable ? 1U : 0U};
  }
  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof(Key)}; }
};

// Whether a file holds a prefix depends on the prefixes, so they name the cache. They also tell environments apart.
std::string identity_of(const Listing& listing) {
  if (!listing.prefixes.empty() || listing.items.empty()) return join(listing.prefixes, "\n");
  return "below " + Path(listing.items.front().source).parent_path().native();
}

void remove_old_files(const Path& folder) {
  const auto oldest = std::filesystem::file_time_type::clock::now() - unused_lifetime;
  for (const auto& name : list_folder(folder).value_or({})) {
    std::error_code error;
    if (std::filesystem::last_write_time(folder / name, error) < oldest && !error) {
      std::filesystem::remove(folder / name, error);
    }
  }
}

}  // namespace

StatCache::StatCache(const Path& folder, const Listing& listing) {
  if (folder.empty()) return;
  file_ = folder / "stats" / to_hex(bytes_of(sha256(identity_of(listing))).substr(0, 16));
  const auto data = read_file(file_);
  if (data && stat_cache_format.decode_into(*data, file_.native(), known_)) index();
}

void StatCache::index() {
  std::string_view keys = known_.keys();
  std::string_view chunks = known_.chunks();
  if (keys.size() != known_.relocate_size() * sizeof(Key)) return;
  by_key_.reserve(known_.relocate_size());
  for (const bool relocate : known_.relocate()) {
    Key key{};
    std::memcpy(&key, keys.data(), sizeof(Key));
    const size_t length = chunk_count(key.size) * sizeof(Digest);
    if (length > chunks.size()) return;
    by_key_.emplace(keys.substr(0, sizeof(Key)), Found{chunks.substr(0, length), relocate});
    keys.remove_prefix(sizeof(Key));
    chunks.remove_prefix(length);
  }
}

bool StatCache::recall(const Item& item, stored::Entry& entry) const {
  const auto found = by_key_.find(Key::of(item).bytes());
  if (found == by_key_.end()) return false;
  entry.mutable_chunks()->assign(found->second.chunks);
  entry.set_relocate(found->second.relocate);
  return true;
}

void StatCache::save(const std::vector<Item>& items, const stored::Tree& tree, int64_t read_ns) const {
  if (file_.empty()) return;
  stored::KnownFiles known;
  for (const auto& [item, entry] : std::views::zip(items, tree.entries())) {
    if (entry.size() == 0 || item.stat.changed_ns > read_ns - racy_ns) continue;
    known.mutable_keys()->append(Key::of(item).bytes());
    known.mutable_chunks()->append(entry.chunks());
    known.add_relocate(entry.relocate());
  }
  remove_old_files(file_.parent_path());
  std::ignore = publish_file(file_, stat_cache_format.encode(known));
}

}  // namespace muster
