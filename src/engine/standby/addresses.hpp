#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace muster::standby {

// A range of IP addresses, such as 10.0.0.0/24 or fd00::/64.
class Subnet {
 public:
  static Result<Subnet> parse(std::string_view text);
  bool holds(const std::string& address) const;

 private:
  std::string prefix_;  // 4 or 16 bytes.
  size_t bits_ = 0;
};

// This host's IP addresses, the best for a gang first: fast links before slow ones, then tunnels. Loopback only if
// it has no other.
std::vector<std::string> own_addresses();

}  // namespace muster::standby
