#include "base/sourcing.hpp"

#include <ranges>

#include "base/process.hpp"
#include "base/text.hpp"

namespace muster {

Result<> source_in_bash(std::string_view script, const std::vector<std::string>& arguments, Variables& variables) {
  Command command{.arguments = {"bash", "-c", fmt("{{ {}\n}} >&2; exec /usr/bin/env -0", script), "bash"},
                  .variables = variables};
  command.arguments.append_range(arguments);
  const auto run = capture(command);
  if (!run) return fail_while("did not start", run.error());
  if (run->output.empty()) return fail(fmt("{}: {}", run->status.describe(), trim(run->errors)));
  Variables left;
  for (const auto part : std::views::split(run->output, '\0')) {
    const std::string_view entry(part);
    if (const size_t equals = entry.find('='); equals != std::string_view::npos) {
      left.emplace(entry.substr(0, equals), entry.substr(equals + 1));
    }
  }
  for (const auto* shells_own : {"_", "PWD", "OLDPWD", "SHLVL"}) {
    left.erase(shells_own);
    left.insert(variables.extract(shells_own));
  }
  variables = std::move(left);
  return {};
}

}  // namespace muster
