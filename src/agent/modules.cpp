#include "agent/modules.hpp"

#include "base/sourcing.hpp"
#include "base/text.hpp"

namespace muster {
namespace {

// `module` is a shell function, which a site defines for its login shells.
constexpr auto script = R"(
wanted=("$@")
set --
has_module() { declare -F module >/dev/null; }
has_module || for profile in /etc/profile.d/*.sh; do . "$profile"; done >/dev/null 2>&1
has_module || . "$MODULESHOME/init/bash" 2>/dev/null
has_module || { echo "this node has no \`module\` command"; exit 127; }
for name in "${wanted[@]}"; do module load "$name" || exit; done
# The function reports success when the program behind it cannot run.
[ -n "$LOADEDMODULES" ] || exit)";

}  // namespace

Result<> load_modules(const Job& job, Variables& variables) {
  if (job.modules().empty()) return {};
  if (const auto loaded = source_in_bash(script, {job.modules().begin(), job.modules().end()}, variables); !loaded) {
    return fail(fmt("`module load {}` {}", join(job.modules(), " "), loaded.error().message),
                "Give --load-module a name that `module avail` lists there, after any modules that it needs.");
  }
  // A module may add to a list that the user gave, such as PATH, but does not replace the user's value.
  for (const Variable& given : job.variables()) {
    std::string& value = variables[given.name()];
    if (!fmt(":{}:", value).contains(fmt(":{}:", given.value()))) value = given.value();
  }
  return {};
}

}  // namespace muster
