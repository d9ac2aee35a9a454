#include "bundle/python/probe.hpp"

#include <ranges>

#include "base/process.hpp"
#include "base/text.hpp"

namespace muster {
namespace {

#ifdef __clang__
#pragma clang diagnostic ignored "-Wc23-extensions"
#endif
constexpr char probe_source[] = {
#embed "probe.py" suffix(, 0)
};

void take(PythonFacts& facts, std::string_view key, std::string_view value) {
  if (key == "executable") facts.executable = Path(value).lexically_normal();
  if (key == "base_executable") facts.base_executable = value;
  if (key == "home") facts.home = value;
  if (key == "prefix") facts.prefix = value;
  if (key == "base_prefix") facts.base_prefix = value;
  if (key == "stdlib") facts.stdlib = value;
  if (key == "user_base") facts.user_base = value;
  if (key == "cache_tag") facts.cache_tag = value;
  if (key == "site") facts.sites.emplace_back(value);
  if (key == "path") facts.search_path.emplace_back(value);
  if (const size_t equals = value.find('='); key == "mapped") {
    facts.mapped.push_back({std::string(value.substr(0, equals)), value.substr(equals + 1)});
  }
}

}  // namespace

Result<PythonFacts> probe_python(const Path& interpreter) {
  // With -B the probe writes no bytecode, which would change what is being listed.
  const Captured run = TRY(capture({.arguments = {interpreter, "-B", "-c", probe_source}}));
  const auto fields = std::views::split(run.output, '\0') | std::ranges::to<std::vector<std::string>>();
  PythonFacts facts;
  for (size_t i = 1; i + 1 < fields.size(); i += 2) take(facts, fields[i], fields[i + 1]);
  if (run.status.code == 0 && facts.executable.is_absolute() && facts.stdlib.is_absolute()) return facts;

  const auto complaints = split(run.errors, '\n');
  return fail(fmt("{} is not a working Python 3: it {}{}", interpreter.native(),
                  run.status.code == 0 ? "gave no answer" : run.status.describe(),
                  complaints.empty() ? "" : " (" + complaints.back() + ")"),
              "Name a venv, a conda prefix or an interpreter with --python.");
}

}  // namespace muster
