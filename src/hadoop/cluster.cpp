#include "hadoop/cluster.hpp"

#include "base/text.hpp"

namespace muster::hadoop {
namespace {

constexpr uint16_t client_port = 8032;
constexpr uint16_t scheduler_port = 8030;
constexpr std::string_view hdfs_scheme = "hdfs://";
constexpr std::string_view any_host = "0.0.0.0";

// `fallback` supplies what the property leaves out, and the host where it only says to listen everywhere.
Result<Address> address_of(const SiteConfig& config, const std::string& name, const Address& fallback) {
  const std::string value = TRY(config.get(name));
  if (value.empty() && !fallback.host.empty()) return fallback;
  auto address = Address::parse(value, fallback.port);
  if (!address || address->host.find_first_of("$/ ") != std::string::npos) {
    return fail_usage(
        fmt("{} must be HOST:PORT{}", config.describe(name), value.empty() ? "" : fmt(", not `{}`", value)),
        "Correct the file, or copy it from the cluster again.");
  }
  if (address->host == any_host && !fallback.host.empty()) address->host = fallback.host;
  return address;
}

Result<ResourceManager> resource_manager(const SiteConfig& config, const std::string& suffix) {
  // Only a lone ResourceManager has a default host, which is this machine.
  const std::string host_key = "yarn.resourcemanager.hostname" + suffix;
  std::string host = suffix.empty() ? std::string(any_host) : "";
  if (!TRY(config.get(host_key)).empty()) host = TRY(address_of(config, host_key, {"", client_port})).host;
  const Address client = TRY(address_of(config, "yarn.resourcemanager.address" + suffix, {host, client_port}));
  return ResourceManager{client, TRY(address_of(config, "yarn.resourcemanager.scheduler.address" + suffix,
                                                {client.host, scheduler_port}))};
}

struct WebServer {
  std::string property;
  uint16_t port;
};

Result<WebServer> web_server(const SiteConfig& config) {
  if (TRY(serves_https(config))) return WebServer{"dfs.namenode.https-address", 9871};
  return WebServer{"dfs.namenode.http-address", 9870};
}

// `suffix` is ".SERVICE" or ".SERVICE.ID".
Result<Address> service_name_node(const SiteConfig& config, const std::string& suffix) {
  const auto rpc = address_of(config, "dfs.namenode.rpc-address" + suffix, {"", name_node_rpc_port});
  const WebServer web = TRY(web_server(config));
  return address_of(config, web.property + suffix, {rpc ? rpc->host : "", web.port});
}

Result<std::vector<Address>> find_name_nodes(const SiteConfig& config, const HdfsFolder& folder, bool is_default) {
  std::vector<Address> found;
  for (const auto& id : split(TRY(config.get("dfs.ha.namenodes." + folder.host)), ',')) {
    found.push_back(TRY(service_name_node(config, fmt(".{}.{}", folder.host, id))));
  }
  if (!found.empty()) return found;
  for (const auto& service : split(TRY(config.get("dfs.nameservices")), ',')) {
    const std::string rpc = TRY(config.get("dfs.namenode.rpc-address." + service));
    if (service == folder.host || rpc == Address{folder.host, folder.port}.text()) {
      return std::vector{TRY(service_name_node(config, "." + service))};
    }
  }
  const WebServer web = TRY(web_server(config));
  const Address usual{folder.host, web.port};
  return std::vector{is_default ? TRY(address_of(config, web.property, usual)) : usual};
}

// Empty unless it is an hdfs:// URL that has one.
std::string authority_of(std::string_view url) {
  if (!url.starts_with(hdfs_scheme)) return {};
  url.remove_prefix(hdfs_scheme.size());
  return std::string(url.substr(0, url.find('/')));
}

}  // namespace

Result<std::vector<ResourceManager>> find_resource_managers(const SiteConfig& config) {
  if (!TRY(config.get_flag("yarn.resourcemanager.ha.enabled"))) return std::vector{TRY(resource_manager(config, ""))};
  std::vector<ResourceManager> found;
  for (const auto& id : split(TRY(config.get("yarn.resourcemanager.ha.rm-ids")), ',')) {
    found.push_back(TRY(resource_manager(config, "." + id)));
  }
  if (!found.empty()) return found;
  return fail_usage(
      fmt("{} is true, but no ResourceManager is listed", config.describe("yarn.resourcemanager.ha.enabled")),
      "Set yarn.resourcemanager.ha.rm-ids as it is on the cluster.");
}

Result<HdfsFolder> find_hdfs_folder(const SiteConfig& config, const std::string& location) {
  const std::string default_url = TRY(config.get("fs.defaultFS"));
  std::string authority = authority_of(location);
  const Path path = location.substr(location.starts_with(hdfs_scheme) ? hdfs_scheme.size() + authority.size() : 0);
  HdfsFolder folder{.path = (path / "").lexically_normal().parent_path()};
  if (!path.is_absolute() || folder.path == "/") {
    return fail_usage(fmt("`{}` is not a folder in HDFS", location), "Write it as /PATH or hdfs://NAMENODE/PATH.");
  }
  if (authority.empty()) authority = authority_of(default_url);
  const auto server = Address::parse(authority, name_node_rpc_port);
  if (!server || authority.contains('$')) {
    return fail_usage(
        fmt("{} is `{}`, so `{}` names no NameNode", config.describe("fs.defaultFS"), default_url, location),
        "Use the cluster's core-site.xml, or write the folder as hdfs://NAMENODE/PATH.");
  }
  folder.host = server->host;
  folder.port = authority == server->text() ? server->port : 0;
  folder.name_nodes = TRY(find_name_nodes(config, folder, authority == authority_of(default_url)));
  return folder;
}

Result<bool> serves_https(const SiteConfig& config) {
  return to_lower(TRY(config.get("dfs.http.policy"))).contains("https");
}

std::string hadoop_user() { return variable("HADOOP_USER_NAME").value_or(user_name()); }

}  // namespace muster::hadoop
