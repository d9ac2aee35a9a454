#pragma once

#include <functional>
#include <span>
#include <stop_token>
#include <vector>

#include "base/store.hpp"
#include "bundle/formats.pb.h"
#include "bundle/listing.hpp"

namespace muster {

// A pack that is yet to be made.
struct PackPlan {
  struct Source {
    const Item* item;
    uint64_t offset;
  };

  stored::KnownPacks::Pack pack;  // Sending fills in the stored sizes.
  std::vector<Source> sources;    // One for each chunk.
  uint64_t bytes = 0;
};

// Compresses the packs in order on all cores, while earlier ones are being put. Their chunks were hashed after
// `hashed_ns`. `landed` is called after each put, from any thread but one at a time.
Result<> send_packs(std::span<PackPlan> plans, Store& store, int64_t hashed_ns, const std::stop_token& stop,
                    const std::function<void(const PackPlan&)>& landed);

}  // namespace muster
