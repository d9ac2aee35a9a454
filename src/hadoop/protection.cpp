#include "hadoop/protection.hpp"

#include <algorithm>
#include <array>

#include "hadoop/remote_error.hpp"

namespace muster::hadoop {

std::span<const ProtectionLevel> protection_levels() {
  static constexpr auto levels = std::to_array<ProtectionLevel>({{AUTHENTICATION, "authentication", "auth"},
                                                                 {INTEGRITY, "integrity", "auth-int"},
                                                                 {PRIVACY, "privacy", "auth-conf"}});
  return levels;
}

Result<ProtectionLevel> choose_protection(const RpcSecurity& security, unsigned offered) {
  const auto levels = protection_levels();
  for (const int wanted : security.protections()) {
    if ((offered & wanted) != 0) return *std::ranges::find(levels, wanted, &ProtectionLevel::protection);
  }
  const int weakest = security.protections().empty() ? AUTHENTICATION : std::ranges::min(security.protections());
  for (const ProtectionLevel& level : levels) {
    if (level.protection >= weakest && (offered & level.protection) != 0) return level;
  }
  return fail("the server offers less protection than hadoop.rpc.protection asks for", std::string(site_files_hint));
}

}  // namespace muster::hadoop
