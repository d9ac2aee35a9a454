#include "base/architecture.hpp"
#include "bundle/python/elf.hpp"
#include "bundle/python/environment.hpp"
#include "bundle/python/metadata.hpp"

namespace muster {
namespace {

constexpr const char* hint = "Name a venv, a conda prefix or an interpreter with --python.";

std::optional<Path> find_python(const std::string& search_path) {
  return find_program("python", search_path).or_else([&] { return find_program("python3", search_path); });
}

Result<Path> find_in_folder(const Path& folder) {
  for (const auto* name : {"bin/python", "bin/python3"}) {
    if (const auto found = find_program((folder / name).native(), "")) return *found;
  }
  if (const auto link = describe_item(folder / "bin/python", ""); link && link->kind == Item::Kind::link) {
    return fail_usage(fmt("{} is a link to {}, which leads nowhere", link->source, link->target),
                      "The Python that this environment was made from is gone. Make the environment again.");
  }
  return fail_usage(fmt("{} is not a Python environment: it has no bin/python", folder.native()), hint);
}

}  // namespace

Result<Path> find_interpreter(const std::string& given) {
  const std::string search_path = variable("PATH").value_or("");
  if (given.empty()) {
    if (const auto found = find_python(search_path)) return *found;
    return fail_usage("there is no `python` or `python3` on PATH", hint);
  }
  // A folder of code named python/ does not hide the program.
  const auto program = find_program(given, search_path);
  if (is_folder(given) && (!program || is_venv(given) || is_conda_prefix(given))) return find_in_folder(given);
  if (program) return *program;
  if (!given.contains('/')) return fail_usage(fmt("there is no folder `{}`, and no such program on PATH", given), hint);
  return fail_usage(
      fmt("cannot use {} as Python: it {}", given, is_file(given) ? "is not executable" : "does not exist"), hint);
}

std::string architecture_of(const Path& interpreter) {
  const auto elf = read_elf(interpreter);
  return machine_name(elf ? elf->machine : own_architecture.machine);
}

}  // namespace muster
