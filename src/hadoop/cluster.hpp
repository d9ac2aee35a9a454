#pragma once

#include <string>
#include <vector>

#include "base/socket.hpp"
#include "hadoop/site_config.hpp"

// What a site's configuration says of its servers.
namespace muster::hadoop {

struct ResourceManager {
  Address client;     // For submitting and following applications.
  Address scheduler;  // For ApplicationMasters.
};

// One, or all of an HA set.
Result<std::vector<ResourceManager>> find_resource_managers(const SiteConfig& config);

constexpr uint16_t name_node_rpc_port = 8020;

struct HdfsFolder {
  std::string host;   // As in an hdfs:// URL: a NameNode or a name service.
  uint16_t port = 0;  // Zero if the URL has none.
  std::string path;
  std::vector<Address> name_nodes;  // Their web servers.
};

// `location` is an hdfs:// URL, or an absolute path in the default file system.
Result<HdfsFolder> find_hdfs_folder(const SiteConfig& config, const std::string& location);

// Then the NameNodes' web servers are those for HTTPS.
Result<bool> serves_https(const SiteConfig& config);

// The name that a cluster without Kerberos knows us by.
std::string hadoop_user();

}  // namespace muster::hadoop
