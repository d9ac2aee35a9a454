#include "bundle/cache_slot.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <map>

#include "base/parallel.hpp"
#include "bundle/chunk.hpp"
#include "bundle/disk_entry.hpp"
#include "bundle/listing.hpp"

namespace muster {
namespace {

constexpr std::string_view name_start = "tree-";
constexpr size_t hash_digits = 12;

// A wait inside flock(2) cannot be stopped, so waiters ask again at this interval.
constexpr Duration lock_interval(5);

// The folder may hold other things of the user's, which are never touched.
bool is_slot_name(std::string_view name) {
  return name.size() == name_start.size() + hash_digits && name.starts_with(name_start) &&
         name.find_first_not_of("0123456789abcdef", name_start.size()) == std::string_view::npos;
}

Result<bool> try_flock(const Fd& file, int kind, const Path& path) {
  if (::flock(file.get(), kind | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  return fail_errno("lock", path.native());
}

bool is_still_at(const Fd& file, const Path& path) {
  struct stat opened{};
  const auto named = status_of(path);
  return named && ::fstat(file.get(), &opened) == 0 && opened.st_ino == named->st_ino;
}

}  // namespace

CacheSlot CacheSlot::of_tree(const Path& cache, std::string_view tree_hash) {
  // Hashed again, so that the name is ours whatever the reference holds.
  return CacheSlot(cache / (std::string(name_start) + to_hex(bytes_of(sha256(tree_hash))).substr(0, hash_digits)));
}

Result<std::vector<CacheSlot>> CacheSlot::all(const Path& cache) {
  std::map<std::string, int64_t> last_used;
  for (const auto& file : TRY(list_folder(cache))) {
    const std::string name = file.substr(0, file.find('.'));
    if (!is_slot_name(name)) continue;
    const auto record = status_of(record_in(cache / name));
    last_used[name] = record ? file_stat_of(*record).modified_ns : 0;
  }
  std::vector<CacheSlot> slots;
  slots.reserve(last_used.size());
  for (const auto& [name, time] : last_used) slots.push_back(CacheSlot(cache / name));
  std::ranges::sort(slots, std::greater(), [&](const CacheSlot& slot) { return last_used[slot.folder_.filename()]; });
  return slots;
}

Result<Fd> CacheSlot::try_lock() const {
  Fd file = TRY(open_file(lock_file(), O_RDWR | O_CREAT));
  // The holder before us may have removed the file.
  if (TRY(try_flock(file, LOCK_EX, lock_file())) && is_still_at(file, lock_file())) return file;
  return Fd();
}

Result<Fd> CacheSlot::lock(const std::stop_token& stop) const {
  while (true) {
    TRY(check_stop(stop));
    if (Fd held = TRY(try_lock())) return held;
    sleep_unless_stopped(lock_interval, stop);
  }
}

Result<> CacheSlot::publish_draft() const {
  if (::rename(draft().c_str(), folder_.c_str()) != 0) return fail_errno("create", folder_.native());
  return {};
}

Result<Fd> CacheSlot::use() const {
  Fd folder = TRY(open_file(folder_, O_RDONLY | O_DIRECTORY));
  if (TEMP_FAILURE_RETRY(::flock(folder.get(), LOCK_SH)) != 0) return fail_errno("lock", folder_.native());
  std::error_code no_record;
  std::filesystem::last_write_time(record_in(folder_), std::filesystem::file_time_type::clock::now(), no_record);
  return folder;
}

Result<> CacheSlot::remove_draft_and_lock() const {
  TRY(remove_tree(draft()));
  return remove_tree(lock_file());
}

Result<bool> CacheSlot::evict() const {
  const Fd held = TRY(try_lock());
  if (!held) return false;
  if (is_folder(folder_)) {
    const Fd folder = TRY(open_file(folder_, O_RDONLY | O_DIRECTORY));
    if (!TRY(try_flock(folder, LOCK_EX, folder_))) return false;
    TRY(remove_tree(draft()));
    if (::rename(folder_.c_str(), draft().c_str()) != 0) return fail_errno("remove", folder_.native());
  }
  TRY(remove_draft_and_lock());
  return true;
}

Result<> CacheSlot::remove_leftovers() const {
  if (is_folder(folder_) && !is_folder(draft())) return {};
  const Fd held = TRY(try_lock());
  return held ? remove_draft_and_lock() : Result<>();
}

}  // namespace muster
