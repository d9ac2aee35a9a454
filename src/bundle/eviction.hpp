#pragma once

#include "bundle/node_cache.hpp"

// Keeps a node's cache within bounds. Trees go the longest unused first, and never while they are in use.
namespace muster {

Result<CacheUsage> measure_cache(const Path& cache);

// Removes what crashed builds left behind, and trees beyond this number.
Result<> trim_to_count(const Path& cache, size_t trees);

Result<> trim_to_bytes(const Path& cache, uint64_t bytes);

// Removes the bytecode of folders that no tree has.
Result<> trim_bytecode(const Path& cache);

// Evicts until the disk has room for this much more, or says that it cannot.
Result<> make_room(const Path& cache, uint64_t bytes, uint64_t files);

}  // namespace muster
