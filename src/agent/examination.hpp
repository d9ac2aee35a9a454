#pragma once

#include <span>
#include <vector>

#include "base/socket.hpp"
#include "coordinator/check.hpp"

// The task of the job that `muster doctor` runs.
namespace muster {

// `cache` is the configured node cache, empty for the default, and nothing if the job's engine ships nothing.
std::vector<Check> examine_node(const std::optional<Path>& cache);

// Listens as `gang[self]`, dials all the others, and waits for them to do the same.
Result<std::string> examine_peers(std::span<const Address> gang, size_t self, Duration patience);

}  // namespace muster
