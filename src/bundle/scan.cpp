#include "bundle/scan.hpp"

#include <ranges>
#include <unordered_set>

#include "base/parallel.hpp"
#include "bundle/chunk.hpp"
#include "bundle/manifest.hpp"
#include "bundle/relocation.hpp"
#include "bundle/source_file.hpp"
#include "bundle/stat_cache.hpp"

namespace muster {
namespace {

// Threads share out a large file in stretches of this many chunks, each long enough for the disk to read ahead.
constexpr size_t stretch_chunks = 32;

// More threads than cores keep a cold disk or NFS busy.
constexpr unsigned least_threads = 4;

std::vector<Item> missing_parents(const std::vector<Item>& items) {
  std::unordered_set<std::string_view> known{""};
  for (const Item& item : items) {
    if (item.kind == Item::Kind::folder) known.insert(item.path);
  }
  std::vector<Item> parents;
  std::string_view previous;
  for (const Item& item : items) {
    if (parent_of(item.path) == previous) continue;
    previous = parent_of(item.path);
    for (auto path = previous; known.insert(path).second; path = parent_of(path)) {
      parents.push_back({.path = std::string(path), .kind = Item::Kind::folder, .stat = {.mode = 0755}});
    }
  }
  return parents;
}

std::vector<Item> sorted_with_parents(std::vector<Item> items) {
  std::vector<Item> parents = missing_parents(items);
  struct Key {
    std::string_view path;
    Item* item;
  };
  std::vector<Key> order;  // Of two with one path, the first here stands.
  order.reserve(items.size() + parents.size());
  for (Item& item : items | std::views::reverse) order.push_back({item.path, &item});
  for (Item& item : parents) order.push_back({item.path, &item});
  std::ranges::stable_sort(order, {}, &Key::path);
  order.erase(std::ranges::unique(order, {}, &Key::path).begin(), order.end());

  std::vector<Item> sorted;
  sorted.reserve(order.size());
  for (const Key& key : order) sorted.push_back(std::move(*key.item));
  return sorted;
}

void describe_file(const Item& item, stored::Entry& entry) {
  entry.set_size(item.stat.size);
  entry.set_modified_ns(item.stat.modified_ns);
  entry.mutable_chunks()->resize(chunk_count(item.stat.size) * sizeof(Digest));
  entry.set_relocate(false);
}

void describe(Item& item, const Prefixes& prefixes, stored::Entry& entry) {
  entry.set_path(std::move(item.path));
  entry.set_mode(item.stat.mode);
  if (item.kind == Item::Kind::folder) {
    entry.set_kind(stored::Entry::FOLDER);
  } else if (item.kind == Item::Kind::link) {
    entry.set_kind(stored::Entry::LINK);
    entry.set_target(item.target);
    entry.set_relocate(item.relocatable && prefixes.start(item.target));
  } else {
    // Bytecode holds the path of its source, which Python corrects as it loads it.
    if (entry.path().ends_with(".pyc")) item.relocatable = false;
    describe_file(item, entry);
  }
}

struct Stretch {
  Item* item;
  stored::Entry* entry;
  size_t first_chunk;
  char* ids;  // The entry's `chunks`.
  bool holds_prefix = false;
  FileStat stat_after;
};

Result<> hash_stretch(Stretch& stretch, const Prefixes& prefixes, std::span<char> buffer) {
  const uint64_t size = stretch.item->stat.size;
  const auto file = TRY(SourceFile::open(*stretch.item));
  const size_t end = std::min(chunk_count(size), stretch.first_chunk + stretch_chunks);
  for (size_t chunk = stretch.first_chunk; chunk < end; ++chunk) {
    // The buffer reaches a little into the next chunk, for a prefix that lies across the cut.
    const uint64_t offset = chunk * chunk_size;
    const auto data = TRY(file.read(offset, buffer.first(std::min<uint64_t>(buffer.size(), size - offset))));
    std::ranges::copy(sha256(data.substr(0, chunk_size)), stretch.ids + chunk * sizeof(Digest));
    if (stretch.item->relocatable && !stretch.holds_prefix) stretch.holds_prefix = prefixes.occur_in(data);
  }
  stretch.stat_after = TRY(file.stat());
  return {};
}

struct Change {
  int entry;
  FileStat stat;
};

// Hashes the files at these places in the tree, and returns those that were not as listed.
Result<std::vector<Change>> hash_files(ScannedTree& scanned, const std::vector<int>& entries, const Prefixes& prefixes,
                                       const std::stop_token& stop) {
  std::vector<Stretch> stretches;
  for (const int place : entries) {
    auto* entry = scanned.tree.mutable_entries(place);
    scanned.hashed_bytes += entry->size();
    for (size_t chunk = 0; chunk < chunk_count(entry->size()); chunk += stretch_chunks) {
      stretches.push_back({&scanned.items[place], entry, chunk, entry->mutable_chunks()->data()});
    }
  }
  std::vector<Buffer> buffers;
  while (buffers.size() < std::max(chunk_threads(), least_threads))
    buffers.emplace_back(chunk_size + prefixes.longest());
  TRY(parallel_for(stretches.size(), buffers.size(), [&](size_t index, unsigned thread) -> Result<> {
    TRY(check_stop(stop));
    return hash_stretch(stretches[index], prefixes, buffers[thread].span());
  }));

  std::vector<Change> changes;
  for (const Stretch& stretch : stretches) {
    if (stretch.holds_prefix) stretch.entry->set_relocate(true);
    if (is_unchanged(stretch.item->stat, stretch.stat_after)) continue;
    const int place = static_cast<int>(stretch.item - scanned.items.data());
    if (!changes.empty() && changes.back().entry == place) changes.pop_back();
    changes.push_back({place, stretch.stat_after});
  }
  return changes;
}

// A file that was saved since it was listed is taken as it is now. One that is still changing is an error, unless it
// only grows, as a log does: that is taken up to where it was.
Result<> hash_until_steady(ScannedTree& scanned, const std::vector<int>& entries, const Prefixes& prefixes,
                           const std::stop_token& stop) {
  std::vector<int> again;
  for (const Change& change : TRY(hash_files(scanned, entries, prefixes, stop))) {
    scanned.items[change.entry].stat = change.stat;
    describe_file(scanned.items[change.entry], *scanned.tree.mutable_entries(change.entry));
    again.push_back(change.entry);
  }
  for (const Change& change : TRY(hash_files(scanned, again, prefixes, stop))) {
    const Item& item = scanned.items[change.entry];
    if (change.stat.inode != item.stat.inode || change.stat.size <= item.stat.size) {
      return changed_while_read(item.source);
    }
  }
  return {};
}

}  // namespace

Result<ScannedTree> scan_listing(Listing listing, const Path& cache, int64_t now_ns, const std::stop_token& stop) {
  const StatCache known(cache, listing);
  const Prefixes prefixes(listing.prefixes);
  ScannedTree scanned{.items = sorted_with_parents(std::move(listing.items))};
  scanned.tree.mutable_prefixes()->Add(listing.prefixes.begin(), listing.prefixes.end());

  std::vector<int> unknown;
  for (Item& item : scanned.items) {
    auto& entry = *scanned.tree.add_entries();
    describe(item, prefixes, entry);
    if (entry.size() > 0 && !known.recall(item, entry)) unknown.push_back(scanned.tree.entries_size() - 1);
  }
  if (auto checked = check_tree(scanned.tree); !checked) return fail_while("cannot ship the files", checked.error());
  if (unknown.empty()) return scanned;

  TRY(hash_until_steady(scanned, unknown, prefixes, stop));
  known.save(scanned.items, scanned.tree, now_ns);
  return scanned;
}

}  // namespace muster
