#include "job/hosts.hpp"

#include "job/hosts_list.hpp"

namespace muster {
namespace {

Result<HostList> read_host_file(const Setting& setting) {
  const Path file = setting.as_path();
  const std::string whole = TRY(setting.blame(read_file(file)));
  if (whole.contains('\0')) return setting.refuse(fmt("{} is not UTF-8 text", file.native()), "Save it as UTF-8.");
  std::string_view rest = whole;
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  HostList hosts;
  for (size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(line.size());
    rest.remove_prefix(std::min<size_t>(rest.starts_with("\r\n") ? 2 : 1, rest.size()));
    const Setting place{.origin = fmt("{}:{}", file.native(), number)};
    TRY(place.blame(hosts.add(line.substr(0, line.find('#')))));
  }
  if (hosts.entries().empty()) return setting.refuse(fmt("{} names no host", file.native()), "Write one on each line.");
  return hosts;
}

// One for each place that gives `hosts`, the weakest first.
Result<std::vector<HostList>> read_lists(const Settings& settings) {
  std::vector<HostList> lists;
  std::string_view origin;
  for (const Setting& setting : settings.all("hosts")) {
    if (std::exchange(origin, setting.origin) != setting.origin) lists.emplace_back();
    TRY(setting.blame(lists.back().add(setting.text)));
    if (lists.back().entries().empty()) return setting.refuse("names no host");
  }
  return lists;
}

}  // namespace

Result<> set_hosts(const Settings& settings, Job& job) {
  std::vector<HostList> lists = TRY(read_lists(settings));
  if (const Setting* file = settings.last("host-file")) {
    const auto is_flag = [](const Setting* setting) { return setting != nullptr && setting->origin.starts_with("--"); };
    if (is_flag(file) && !is_flag(settings.last("hosts"))) lists.clear();
    lists.insert(lists.begin(), TRY(read_host_file(*file)));
  }
  if (lists.empty()) return {};
  // The strongest list picks the hosts, and the others may still say what those hold.
  for (const HostList::Entry& host : lists.back().entries()) {
    job.add_hosts(host.name);
    Capacity capacity;
    for (const HostList& list : lists) capacity.MergeFrom(list.capacity_of(host.name));
    if (capacity.ByteSizeLong() > 0) (*job.mutable_capacities())[host.name] = std::move(capacity);
  }
  return {};
}

}  // namespace muster
