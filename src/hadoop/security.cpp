#include "hadoop/security.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/https.hpp"
#include "base/text.hpp"
#include "hadoop/principals.hpp"
#include "hadoop/protection.hpp"
#include "hadoop/remote_error.hpp"

namespace muster::hadoop {
namespace {

struct TrustStore {
  Path file;
  std::string password;
};

Failure refuse(const SiteConfig& config, const std::string& name, std::string_view wanted) {
  return fail_usage(fmt("{} must be {}, not `{}`", config.describe(name), wanted, config.get(name).value_or("")),
                    std::string(site_files_hint));
}

// Distributions ship an ssl-client.xml that names no real store, or that only their daemons may read.
Result<TrustStore> default_trust_store(const SiteConfig& config) {
  const auto is_readable = [](const Path& file) { return ::access(file.c_str(), R_OK) == 0; };
  if (const auto file = config.find(TRY(config.get("hadoop.ssl.client.conf"))); file && is_readable(*file)) {
    SiteConfig ssl = config;
    TRY(ssl.read(*file));
    TrustStore store{TRY(ssl.get("ssl.client.truststore.location"))};
    store.password = TRY(ssl.get("ssl.client.truststore.password"));
    if (is_readable(store.file)) return store;
  }
  if (const auto file = system_authorities()) return TrustStore{*file};
  return fail_usage("WebHDFS uses HTTPS, and this machine trusts no authority", std::string(authority_hint));
}

}  // namespace

Result<bool> demands_kerberos(const SiteConfig& config) {
  const std::string name = "hadoop.security.authentication";
  const std::string method = to_lower(TRY(config.get(name)));
  if (method != "simple" && method != "kerberos") return refuse(config, name, "simple or kerberos");
  return method == "kerberos";
}

Result<RpcSecurity> resource_manager_security(const SiteConfig& config) {
  RpcSecurity security;
  for (const auto& setting : split(to_lower(TRY(config.get("hadoop.rpc.protection"))), ',')) {
    const auto level = std::ranges::find(protection_levels(), setting, &ProtectionLevel::setting);
    if (level == protection_levels().end()) {
      return refuse(config, "hadoop.rpc.protection", "a list of authentication, integrity and privacy");
    }
    security.add_protections(level->protection);
  }
  if (!TRY(demands_kerberos(config))) return security;
  const std::string name = "yarn.resourcemanager.principal";
  security.set_server_principal(TRY(config.get(name)));
  security.set_server_pattern(TRY(config.get(name + ".pattern")));
  if (!security.server_principal().contains('/') || security.server_principal().contains('$')) {
    return refuse(config, name, "SERVICE/HOST@REALM");
  }
  return security;
}

Result<WebAccess> web_access(const SiteConfig& config, const std::optional<Path>& authorities_file) {
  WebAccess access;
  if (const std::string mask = TRY(config.get("fs.permissions.umask-mode")); !mask.empty()) {
    // Its symbolic form is rare, and is taken for the strictest.
    access.set_umask(mask.find_first_not_of("01234567") == std::string::npos ? std::strtoul(mask.c_str(), nullptr, 8)
                                                                             : 077);
  }
  if (!TRY(serves_https(config))) return access;
  const TrustStore store = authorities_file ? TrustStore{*authorities_file} : TRY(default_trust_store(config));
  const auto authorities = read_authorities(store.file, store.password);
  if (!authorities) return fail_usage(authorities.error().message, std::string(authority_hint));
  access.set_authorities(*authorities);
  access.set_authorities_file(store.file);
  return access;
}

Result<std::string> token_service(const SiteConfig& config, const HdfsFolder& folder) {
  if (!TRY(config.get("dfs.ha.namenodes." + folder.host)).empty()) return "ha-hdfs:" + folder.host;
  const Address name_node{folder.host, folder.port == 0 ? name_node_rpc_port : folder.port};
  if (TRY(config.get_flag("hadoop.security.token.service.use_ip"))) return numeric_address(name_node);
  return to_lower(name_node.text());
}

}  // namespace muster::hadoop
