#include "bundle/eviction.hpp"

#include <sys/statvfs.h>

#include <ranges>
#include <unordered_set>

#include "bundle/cache_slot.hpp"
#include "bundle/listing.hpp"

namespace muster {
namespace {

Result<std::vector<CacheSlot>> built_slots(const Path& cache) {
  auto slots = TRY(CacheSlot::all(cache));
  std::erase_if(slots, [](const CacheSlot& slot) { return !is_folder(slot.folder()); });
  return slots;
}

// The bytes of each slot's files, less those that an earlier slot shares.
Result<std::vector<uint64_t>> own_bytes(const std::vector<CacheSlot>& slots) {
  std::unordered_set<uint64_t> seen;
  std::vector<uint64_t> sizes;
  for (const CacheSlot& slot : slots) {
    uint64_t& bytes = sizes.emplace_back();
    Listing folders;
    auto walked = add_tree(folders, slot.folder(), "", [&](const Item& item) {
      if (item.kind == Item::Kind::file && seen.insert(item.stat.inode).second) bytes += item.stat.size;
      return item.kind == Item::Kind::folder;
    });
    if (!is_absent(walked)) TRY(walked);
  }
  return sizes;
}

uint64_t sum_of(const std::vector<uint64_t>& sizes) { return std::ranges::fold_left(sizes, uint64_t{0}, std::plus()); }

// Empty if there is room.
Result<std::string> describe_shortage(const Path& cache, uint64_t bytes, uint64_t files) {
  struct statvfs disk{};
  if (::statvfs(cache.c_str(), &disk) != 0) return fail_errno("read", cache.native());
  const uint64_t free_bytes = disk.f_bavail * disk.f_frsize;
  // A disk with no fixed size or no fixed number of files reports a total of zero.
  if (disk.f_blocks != 0 && free_bytes < bytes) {
    return fmt("needs {} more, and the disk has {} free", format_size(bytes), format_size(free_bytes));
  }
  if (disk.f_files != 0 && disk.f_favail < files) {
    return fmt("needs {} more files, and the disk has room for {}", files, disk.f_favail);
  }
  return "";
}

}  // namespace

Result<CacheUsage> measure_cache(const Path& cache) {
  const auto slots = TRY(built_slots(cache));
  return CacheUsage{slots.size(), sum_of(TRY(own_bytes(slots)))};
}

Result<> trim_to_count(const Path& cache, size_t trees) {
  for (const CacheSlot& slot : TRY(CacheSlot::all(cache))) TRY(slot.remove_leftovers());
  const auto slots = TRY(built_slots(cache));
  size_t count = slots.size();
  for (const CacheSlot& slot : slots | std::views::reverse) {
    if (count > trees && TRY(slot.evict())) --count;
  }
  return {};
}

Result<> trim_to_bytes(const Path& cache, uint64_t bytes) {
  auto slots = TRY(built_slots(cache));
  auto sizes = TRY(own_bytes(slots));
  for (size_t tried = 0; tried < slots.size() && sum_of(sizes) > bytes;) {
    if (TRY(slots.back().evict())) {
      slots.pop_back();
      sizes.pop_back();
    } else {
      // It stays, and so do the files that it shares. At the front, they count as its own.
      std::ranges::rotate(slots, slots.end() - 1);
      sizes = TRY(own_bytes(slots));
      ++tried;
    }
  }
  return {};
}

Result<> trim_bytecode(const Path& cache) {
  const auto slots = TRY(built_slots(cache));
  std::vector<Path> orphans;
  Listing unused;
  auto walked = add_tree(unused, NodeCache::bytecode_in(cache), "", [&](const Item& item) {
    if (item.kind != Item::Kind::folder || item.path.ends_with("__pycache__")) return false;
    const auto has_it = [&](const CacheSlot& slot) { return is_folder(files_in(slot.folder()) / item.path); };
    if (std::ranges::any_of(slots, has_it)) return true;
    orphans.emplace_back(item.source);
    return false;
  });
  if (!is_absent(walked)) TRY(walked);
  for (const Path& folder : orphans) TRY(remove_tree(folder));
  return {};
}

Result<> make_room(const Path& cache, uint64_t bytes, uint64_t files) {
  if (TRY(describe_shortage(cache, bytes, files)).empty()) return {};
  for (const CacheSlot& slot : TRY(CacheSlot::all(cache)) | std::views::reverse) {
    TRY(slot.evict());
    if (TRY(describe_shortage(cache, bytes, files)).empty()) return {};
  }
  return fail(fmt("the node cache {} {}", cache.native(), TRY(describe_shortage(cache, bytes, files))),
              "Free some space on that disk, or set `node-cache` in muster.toml to a folder on another.");
}

}  // namespace muster
