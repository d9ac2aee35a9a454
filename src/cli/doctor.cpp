#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "cli/terminal.hpp"
#include "client/checkup.hpp"

namespace muster {
namespace {

std::string as_lines(const Check& check) {
  if (check.outcome) return fmt("ok      {}: {}\n", check.subject, *check.outcome);
  const Error& error = check.outcome.error();
  return fmt("FAILED  {}: {}\n{}", check.subject, error.message,
             error.hint.empty() ? "" : fmt("        {}\n", error.hint));
}

}  // namespace

Result<int> perform_doctor(const Invocation& invocation) {
  const bool as_json = invocation.flags.is_on("json");
  std::vector<Check> checks;
  const auto take = [&](const Check& check) {
    checks.push_back(check);
    if (!as_json) print(as_lines(check));
  };
  run_checkup(invocation.flags, {.checked = take, .noted = say});
  if (as_json) print(checks_json(checks));
  return std::ranges::all_of(checks, [](const Check& check) { return check.outcome.has_value(); }) ? 0 : 1;
}

}  // namespace muster
