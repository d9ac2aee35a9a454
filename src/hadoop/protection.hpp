#pragma once

#include <span>
#include <string_view>

#include "base/error.hpp"
#include "hadoop/security.pb.h"

// The levels of hadoop.rpc.protection.
namespace muster::hadoop {

struct ProtectionLevel {
  Protection protection;
  std::string_view setting;  // As in the site files.
  std::string_view quality;  // As in DIGEST-MD5.
};

// The weakest first.
std::span<const ProtectionLevel> protection_levels();

// The first that the site files list and the server offers, else a stronger one; never a weaker one. `offered` is a
// sum of Protection's bits.
Result<ProtectionLevel> choose_protection(const RpcSecurity& security, unsigned offered);

}  // namespace muster::hadoop
