#pragma once

#include <thread>

#include "bundle/tree.hpp"

namespace muster {

// A built, read-only tree. It is not evicted while this object lives.
struct CachedTree {
  Path root;
  Fd lock;
  bool reused = false;   // It was there already, and whole.
  std::jthread tidying;  // Brings the cache back within its limits, which no task should wait for.
};

struct CacheUsage {
  size_t trees = 0;
  uint64_t bytes = 0;  // Files that trees share count once.
};

// Environments on a node's local disk, shared by the user's jobs.
class NodeCache {
 public:
  // An owner-only folder in the persistent temp area.
  static Path default_folder();

  // Where tasks keep the bytecode that the trees lack, under each source's path in its tree.
  static Path bytecode_in(const Path& folder) { return folder / "bytecode"; }

  // Past either limit, a new tree evicts those longest unused. Each tree has its own folders, and is read whenever
  // another is built, so their number is limited too.
  static constexpr uint64_t default_bytes_limit = 20 * gibibyte;
  static constexpr size_t trees_limit = 10;

  // Makes the folder if need be. Refuses one that another user owns or can write, or whose disk forbids programs.
  static Result<NodeCache> open(const Path& folder, uint64_t bytes_limit = default_bytes_limit);

  // Checks and reuses the tree, or builds it from links to other trees' files and the chunks that those lack.
  Result<CachedTree> obtain(const BundleRef& bundle, const Supply& supply) const;

  Result<CacheUsage> usage() const;

  // Evicts trees that are not in use, the longest unused first, until the cache is within `bytes`.
  Result<> trim(uint64_t bytes) const;

 private:
  NodeCache(Path folder, uint64_t bytes_limit) : folder_(std::move(folder)), bytes_limit_(bytes_limit) {}

  Path folder_;
  uint64_t bytes_limit_;
};

}  // namespace muster
