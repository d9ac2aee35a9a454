#include "engine/yarn/records.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"

namespace muster::yarn {

Resource to_yarn(const Resources& resources) {
  Resource size;
  size.set_memory_mb(static_cast<int64_t>(resources.memory() / mebibyte + (resources.memory() % mebibyte > 0 ? 1 : 0)));
  size.set_cores(static_cast<int32_t>(std::min<uint32_t>(resources.cpus(), INT32_MAX)));
  return size;
}

std::string describe(const Resource& size) {
  return fmt("{} and {}", count_of(std::max(size.cores(), 0), "core"),
             format_size(std::max<int64_t>(size.memory_mb(), 0) * mebibyte));
}

std::string node_name(const NodeId& node) { return fmt("{}:{}", node.host(), node.port()); }

std::string application_name(const ApplicationId& id) {
  return fmt("application_{}_{:04}", id.cluster_timestamp(), id.id());
}

Result<ApplicationId> parse_application_name(const std::string& name) {
  const auto parts = split(name, '_');
  if (parts.size() == 3 && parts[0] == "application") {
    const auto timestamp = parse_number<int64_t>(parts[1]);
    const auto number = parse_number<int32_t>(parts[2]);
    if (timestamp && number) {
      ApplicationId id;
      id.set_cluster_timestamp(*timestamp);
      id.set_id(*number);
      return id;
    }
  }
  return fail(fmt("`{}` is not a YARN application id", name));
}

Result<Facts> facts_of(const Job& job) {
  Facts facts;
  if (!facts.ParseFromString(job.engine_facts()) || facts.resource_managers().empty()) {
    return fail(fmt("job {} has no record of its YARN cluster", job.id()));
  }
  return facts;
}

}  // namespace muster::yarn
