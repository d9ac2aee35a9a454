#include "bundle/python/layout.hpp"

#include <algorithm>
#include <map>

#include "base/environment.hpp"
#include "base/real_path.hpp"
#include "base/text.hpp"
#include "bundle/python/metadata.hpp"

namespace muster {
namespace {

std::map<std::string, std::string> read_venv_settings(const Path& prefix) {
  std::map<std::string, std::string> settings;
  for (const std::string& line : split(read_file(prefix / "pyvenv.cfg").value_or(""), '\n')) {
    const size_t equals = line.find('=');
    if (equals != std::string::npos) settings[to_lower(trim(line.substr(0, equals)))] = trim(line.substr(equals + 1));
  }
  return settings;
}

// A prefix may hold several Pythons, and conda adds the link python3.1 to python3.14.
Result<Path> find_stdlib(const Path& base_executable) {
  const Path lib = base_executable.parent_path().parent_path() / "lib";
  std::vector<std::string> names = TRY(list_folder(lib));
  names.insert(names.begin(), base_executable.filename());
  for (const std::string& name : names) {
    if (name.starts_with("python3.") && is_file(lib / name / "os.py")) return real_path(lib / name);
  }
  return fail_usage(fmt("{} has no standard library in {}", base_executable.native(), lib.native()),
                    "Name a conda prefix, a standalone Python or a venv made from one; or a requirements file.");
}

// From setuptools' line `MAPPING: dict[str, str] = {'package': '/source', ...}`.
void add_mapping(const Path& finder, PythonFacts& facts) {
  for (const std::string& line : split(read_file(finder).value_or(""), '\n')) {
    if (!line.starts_with("MAPPING")) continue;
    const auto parts = split(line, '\'');
    for (size_t i = 1; i + 2 < parts.size(); i += 4) facts.mapped.push_back({parts[i], parts[i + 2]});
  }
}

Result<> add_site(const Path& site, PythonFacts& facts) {
  if (!is_folder(site)) return {};
  facts.sites.push_back(site);
  facts.search_path.push_back(site);
  for (const std::string& name : TRY(list_folder(site))) {
    if (name.starts_with("__editable__") && name.ends_with(".py")) add_mapping(site / name, facts);
    if (!name.ends_with(".pth") || name.starts_with('.')) continue;
    // Comments and `import` lines name no folder.
    for (const std::string& line : split(TRY(read_file(site / name)), '\n')) {
      if (is_folder(site / line) || is_file(site / line)) facts.search_path.push_back((site / line).lexically_normal());
    }
  }
  return {};
}

}  // namespace

Result<PythonFacts> read_layout(const Path& interpreter) {
  PythonFacts facts;
  facts.executable = interpreter.lexically_normal();
  facts.prefix = facts.executable.parent_path().parent_path();
  facts.base_executable = TRY(real_path(interpreter));
  auto venv = read_venv_settings(facts.prefix);
  facts.home = venv["home"];
  // A venv may hold a copy of its base's interpreter.
  if (is_venv(facts.prefix) && is_within(facts.base_executable, TRY(real_path(facts.prefix)))) {
    facts.base_executable = TRY(real_path(facts.home / "python3"));
  }
  facts.base_prefix = facts.base_executable.parent_path().parent_path();
  if (!is_venv(facts.prefix) && real_path(facts.prefix).value_or("") != facts.base_prefix) {
    facts.executable = facts.base_executable;
  }
  if (!is_venv(facts.prefix)) facts.prefix = facts.executable.parent_path().parent_path();

  facts.stdlib = TRY(find_stdlib(facts.base_executable));
  facts.cache_tag = "cpython-";
  std::ranges::copy_if(facts.stdlib.filename().string(), std::back_inserter(facts.cache_tag),
                       [](char letter) { return letter >= '0' && letter <= '9'; });
  for (const std::string& entry : split(variable("PYTHONPATH").value_or(""), ':')) {
    facts.search_path.push_back(std::filesystem::absolute(entry).lexically_normal());
  }
  facts.search_path.push_back(facts.stdlib);
  facts.search_path.push_back(facts.stdlib / "lib-dynload");
  if (is_venv(facts.prefix)) TRY(add_site(facts.prefix / "lib" / facts.stdlib.filename() / "site-packages", facts));
  if (!is_venv(facts.prefix) || to_lower(venv["include-system-site-packages"]) == "true") {
    TRY(add_site(facts.stdlib / "site-packages", facts));
  }
  return facts;
}

}  // namespace muster
