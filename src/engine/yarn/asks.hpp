#pragma once

#include <vector>

#include "engine/yarn/facts.pb.h"

namespace muster::yarn {

// The entries that ask for `count` containers of one size; the one for "*" is first.
//
// Unless it schedules asynchronously, the Capacity Scheduler grants one "*" container for each node's heartbeat, which
// comes once a second, but any number that name the node. So each node is named for as many as it had free cores and
// memory for. That is a preference only, unless the territory is strict.
std::vector<Ask> make_asks(const Territory& territory, int32_t priority, const Resource& size, int32_t count);

}  // namespace muster::yarn
