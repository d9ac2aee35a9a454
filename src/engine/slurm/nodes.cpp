#include "engine/slurm/nodes.hpp"

#include <algorithm>
#include <ranges>

#include "base/text.hpp"

namespace muster::slurm {
namespace {

// One name, which may have several pairs of brackets.
Result<> expand_name(const std::string& name, std::vector<std::string>& hosts) {
  const size_t open = name.find('[');
  if (open == std::string::npos) {
    hosts.push_back(name);
    return {};
  }
  const size_t close = name.find(']', open);
  for (const auto& range : split(name.substr(open + 1, close - open - 1), ',')) {
    const std::string low = range.substr(0, range.find('-'));
    const auto first = parse_number<uint32_t>(low);
    const auto last = parse_number<uint32_t>(range.substr(range.find('-') + 1));
    if (!first || !last || close == std::string::npos) return fail(fmt("cannot read the list of nodes `{}`", name));
    for (uint64_t number = *first; number <= *last; ++number) {
      TRY(expand_name(fmt("{}{:0{}}{}", name.substr(0, open), number, low.size(), name.substr(close + 1)), hosts));
    }
  }
  return {};
}

std::vector<uint32_t> expand_counts(std::string_view list) {
  std::vector<uint32_t> counts;
  for (const auto& run : split(list, ',')) {
    const size_t mark = run.find("(x");
    const auto times =
        mark == std::string::npos ? 1 : parse_number<uint16_t>(run.substr(mark + 2, run.size() - mark - 3));
    counts.insert(counts.end(), times.value_or(0), parse_number<uint32_t>(run.substr(0, mark)).value_or(0));
  }
  return counts;
}

}  // namespace

Result<std::vector<std::string>> expand_hosts(std::string_view list) {
  std::vector<std::string> hosts;
  std::string name;
  int depth = 0;
  for (const char letter : list) {
    depth += static_cast<int>(letter == '[') - static_cast<int>(letter == ']');
    if (letter == ',' && depth == 0) {
      TRY(expand_name(std::exchange(name, {}), hosts));
    } else {
      name += letter;
    }
  }
  if (!name.empty()) TRY(expand_name(name, hosts));
  return hosts;
}

Result<Allocation> describe_allocation(std::string id, std::string_view hosts, std::string_view cpus, uint32_t total) {
  const auto names = TRY(expand_hosts(hosts));
  if (names.empty()) return fail(fmt("Slurm names no nodes for job {}", id));
  auto counts = expand_counts(cpus);
  if (counts.size() != names.size()) counts.assign(names.size(), total / names.size());
  Allocation allocation;
  allocation.set_id(std::move(id));
  for (size_t place = 0; place < names.size(); ++place) {
    Allocation::Node& node = *allocation.add_nodes();
    node.set_name(names[place]);
    node.set_cpus(counts[place]);
  }
  return allocation;
}

size_t choose_node(const Allocation& allocation, std::span<const uint32_t> slots, uint32_t cpus_per_slot) {
  return std::ranges::min(std::views::iota(size_t{0}, slots.size()), {}, [&](size_t node) {
    const bool is_full = (slots[node] + 1) * cpus_per_slot > allocation.nodes(node).cpus();
    return std::pair(is_full, slots[node]);
  });
}

}  // namespace muster::slurm
