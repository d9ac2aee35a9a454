#pragma once

#include <span>
#include <string>

#include "base/socket.hpp"

namespace muster::bootstrap {

// The IP address by which a cluster's nodes most likely reach this machine: that of our end of a connection to its
// master. If the master is on this machine, it is ours on the route to the first of `nodes` (IP addresses) that is not.
std::string own_address(const Socket& to_master, std::span<const std::string> nodes);

}  // namespace muster::bootstrap
