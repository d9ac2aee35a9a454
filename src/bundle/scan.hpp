#pragma once

#include <stop_token>
#include <vector>

#include "bundle/formats.pb.h"
#include "bundle/listing.hpp"

namespace muster {

struct ScannedTree {
  stored::Tree tree;
  std::vector<Item> items;  // One for each of the tree's entries, which have taken their paths.
  uint64_t hashed_bytes = 0;
};

// Sorts and completes a listing, and hashes the files that the stat cache in `cache` does not know.
// `now_ns` is the wall clock, as the disks have it.
Result<ScannedTree> scan_listing(Listing listing, const Path& cache, int64_t now_ns, const std::stop_token& stop);

}  // namespace muster
