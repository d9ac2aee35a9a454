#pragma once

#include <functional>
#include <span>
#include <stop_token>
#include <string>

#include "base/store.hpp"
#include "bundle/reference.pb.h"

namespace muster {

// Where a bundle comes from.
struct Supply {
  Store* store = nullptr;
  // Blocks until the named pack is in the store. Called from several threads; empty when all are there.
  std::function<Result<>(const std::string& pack)> await_pack;
  std::stop_token stop;
};

// Writes a bundle into an empty or missing folder, as writable copies with their modes and times. Only files keep
// their times.
Result<> copy_bundle(const BundleRef& bundle, const Supply& supply, const Path& folder);

}  // namespace muster
