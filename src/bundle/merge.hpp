#pragma once

#include <span>
#include <string>
#include <vector>

#include "bundle/tree.hpp"

namespace muster {

struct Contribution {
  std::string task;
  BundleRef bundle;
};

struct Merged {
  size_t files = 0;
  uint64_t bytes = 0;
  std::vector<std::string> set_aside;  // The paths given to files that lost their own name.
};

// Writes the tasks' files into `folder` as one tree. Where they differ under one name the first contribution's stands,
// and the others are kept beside it as NAME.TASK. What the folder holds already is never lost: a file that differs is
// renamed NAME.before-N first. Merging twice changes nothing.
Result<Merged> merge_results(std::span<const Contribution> contributions, Store& store, const Path& folder);

}  // namespace muster
