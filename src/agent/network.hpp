#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace muster {

// A free port that no other agent on this host takes while the lock lives.
struct ReservedPort {
  uint16_t number = 0;
  Fd lock;
};

// A script binds its port seconds later, so these lie below the range that the kernel hands to outgoing connections.
// Those that the engine `allotted` come first.
Result<std::vector<ReservedPort>> reserve_ports(size_t count, std::span<const uint16_t> allotted = {});

// The network interface that has this IP address; empty if none does.
std::string interface_of(const std::string& address);

}  // namespace muster
