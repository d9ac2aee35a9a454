#include "bundle/stat_cache.hpp"

#include <ranges>

#include "base/crypto.hpp"
#include "base/stored_format.hpp"
#include "base/text.hpp"

namespace muster {
namespace {

constexpr StoredFormat stat_cache_format{"stat-cache", 1};

// A file that is written twice in one tick of its disk's clock keeps its times, and the coarsest tick is two seconds.
// So a file that changed as recently as this is not remembered.
constexpr int64_t racy_ns = 2'000'000'000;

constexpr std::chrono::days unused_lifetime(30);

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
  if (!data || !stat_cache_format.decode_into(*data, file_.native(), known_)) return;
  by_source_.reserve(known_.files_size());
  for (const auto& file : known_.files()) by_source_.emplace(file.source(), &file);
}

// The device is left out, because an NFS mount gets a new number on each machine and at each boot.
bool StatCache::recall(const Item& item, stored::Entry& entry) const {
  const auto found = by_source_.find(item.source);
  if (found == by_source_.end()) return false;
  const auto& file = *found->second;
  if (file.size() != item.stat.size || file.modified_ns() != item.stat.modified_ns ||
      file.changed_ns() != item.stat.changed_ns || file.inode() != item.stat.inode ||
      file.relocatable() != item.relocatable) {
    return false;
  }
  entry.set_chunks(file.chunks());
  entry.set_relocate(file.relocate());
  return true;
}

void StatCache::save(const std::vector<Item>& items, const stored::Tree& tree, int64_t read_ns) const {
  if (file_.empty()) return;
  stored::KnownFiles known;
  for (const auto& [item, entry] : std::views::zip(items, tree.entries())) {
    if (entry.size() == 0 || item.stat.changed_ns > read_ns - racy_ns) continue;
    auto& file = *known.add_files();
    file.set_source(item.source);
    file.set_size(item.stat.size);
    file.set_modified_ns(item.stat.modified_ns);
    file.set_changed_ns(item.stat.changed_ns);
    file.set_inode(item.stat.inode);
    file.set_relocatable(item.relocatable);
    file.set_chunks(entry.chunks());
    file.set_relocate(entry.relocate());
  }
  remove_old_files(file_.parent_path());
  std::ignore = publish_file(file_, stat_cache_format.encode(known));
}

}  // namespace muster
