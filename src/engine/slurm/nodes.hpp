#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "engine/slurm/facts.pb.h"

namespace muster::slurm {

// "a[01-03,7],b" is a01, a02, a03, a7 and b.
Result<std::vector<std::string>> expand_hosts(std::string_view list);

// From a list of hosts, and their cores as in "4(x2),1". If those do not fit the list, the nodes share `total` evenly.
Result<Allocation> describe_allocation(std::string id, std::string_view hosts, std::string_view cpus, uint32_t total);

// The node for one more slot: of those with room, the one that has fewest. `slots` counts each node's.
size_t choose_node(const Allocation& allocation, std::span<const uint32_t> slots, uint32_t cpus_per_slot);

}  // namespace muster::slurm
