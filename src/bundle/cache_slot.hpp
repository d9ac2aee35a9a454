#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace muster {

// The place of one tree in a node's cache:
//   tree-HASH/        its users hold a shared lock on this folder, which also keeps systemd's temp cleaner out
//     t/              the files; the name is short because it goes into scripts' first lines
//     originals/N     the Nth entry before it was relocated
//     record          what was built; its time is that of the last use
//   tree-HASH.draft/  the same while it is being built or removed
//   tree-HASH.lock    held alone by whoever builds, checks or removes the tree
class CacheSlot {
 public:
  static CacheSlot of_tree(const Path& cache, std::string_view tree_hash);

  // Every slot with anything in it, the most recently used first.
  static Result<std::vector<CacheSlot>> all(const Path& cache);

  const Path& folder() const { return folder_; }
  Path draft() const { return folder_.native() + ".draft"; }

  // Waits for the lock. The other methods that change the slot need it.
  Result<Fd> lock(const std::stop_token& stop) const;

  Result<> publish_draft() const;

  // Marks the tree as used now, and keeps it from eviction for as long as the descriptor is open.
  Result<Fd> use() const;

  // These take the lock themselves, and do nothing if someone holds it. A tree in use is not evicted.
  Result<bool> evict() const;
  Result<> remove_leftovers() const;

  bool operator==(const CacheSlot&) const = default;

 private:
  explicit CacheSlot(Path folder) : folder_(std::move(folder)) {}

  Path lock_file() const { return folder_.native() + ".lock"; }
  Result<Fd> try_lock() const;  // Empty if someone holds it.
  Result<> remove_draft_and_lock() const;

  Path folder_;
};

// The parts of a slot's folder, or of its draft.
inline Path files_in(const Path& folder) { return folder / "t"; }
inline Path originals_in(const Path& folder) { return folder / "originals"; }
inline Path record_in(const Path& folder) { return folder / "record"; }

}  // namespace muster
