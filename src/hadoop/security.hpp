#pragma once

#include <optional>

#include "hadoop/cluster.hpp"
#include "hadoop/security.pb.h"

// What a site's configuration says of its security.
namespace muster::hadoop {

Result<bool> demands_kerberos(const SiteConfig& config);

Result<RpcSecurity> resource_manager_security(const SiteConfig& config);

// For HTTPS it trusts `authorities_file` if there is one, else Hadoop's own trust store, else the system's. It leaves
// out the login and the token service.
Result<WebAccess> web_access(const SiteConfig& config, const std::optional<Path>& authorities_file);

// The name under which Hadoop's clients look for a file system's delegation token.
Result<std::string> token_service(const SiteConfig& config, const HdfsFolder& folder);

}  // namespace muster::hadoop
