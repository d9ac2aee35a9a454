#pragma once

#include "base/store.hpp"

namespace muster {

constexpr Duration staging_retention = std::chrono::days(14);

// The bytes at or below `folder`.
Result<uint64_t> stored_bytes(Store& store, const std::string& folder);

// Removes the packs that no job has used since `cutoff` (Unix time), and the results that were fetched before it.
// A job that has not ended keeps what it needs, and results that were never fetched always stay.
Result<> trim_staging(Store& store, Duration cutoff);

}  // namespace muster
