#include "job/hosts.hpp"

#include "base/text.hpp"

namespace muster {

Result<> set_hosts(const Settings& settings, Job& job) {
  // A flag narrows a file's list of hosts, so the strongest source replaces the others.
  for (const Setting& setting : settings.all("hosts")) {
    if (setting.origin != settings.last("hosts")->origin) continue;
    for (auto& host : split(setting.text, ',')) job.add_hosts(std::move(host));
  }
  return {};
}

}  // namespace muster
