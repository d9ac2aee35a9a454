#pragma once

#include "bundle/tree.hpp"

namespace muster {

// A built, read-only tree. It is not evicted while this object lives.
struct CachedTree {
  Path root;
  Fd lock;
  bool reused = false;  // It was there already, and whole.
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

  // Makes the folder if need be. Refuses one that another user owns or can write, or whose disk forbids programs.
  static Result<NodeCache> open(const Path& folder);

  // Checks and reuses the tree, or builds it from links to other trees' files and the chunks that those lack.
  Result<CachedTree> obtain(const BundleRef& bundle, const Supply& supply) const;

  Result<CacheUsage> usage() const;

  // Evicts trees that are not in use, the longest unused first, until the cache is within `bytes`.
  Result<> trim(uint64_t bytes) const;

 private:
  explicit NodeCache(Path folder) : folder_(std::move(folder)) {}

  Path folder_;
};

}  // namespace muster
