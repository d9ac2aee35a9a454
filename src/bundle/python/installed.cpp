#include "bundle/python/installed.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/real_path.hpp"
#include "base/text.hpp"
#include "bundle/ignore/never_shipped.hpp"
#include "bundle/python/metadata.hpp"

namespace muster {
namespace {

std::string_view folder_of(const Item& item) { return std::string_view(item.source).substr(0, item.source.rfind('/')); }

// Tens of megabytes that no job uses.
bool is_useful(const Item& item) {
  const std::string_view name = name_of(item);
  if (item.kind != Item::Kind::folder) return !(name.starts_with("libpython") && name.ends_with(".a"));
  if (name == "test" || name == "idlelib") return !is_file(Path(folder_of(item)) / "_collections_abc.py");
  return name != ".git";
}

Result<> add_venv(Mirror& mirror, const Path& prefix) {
  // Not the whole folder: it may be the project too, and pip.conf may hold a password.
  TRY(mirror.add_file(prefix / "pyvenv.cfg"));
  for (const auto* part : {"bin", "etc", "include", "lib", "lib64", "libexec", "local", "share"}) {
    if (is_folder(prefix / part)) TRY(mirror.add_folder(prefix / part, is_useful));
  }
  return {};
}

Result<> add_conda_prefix(Mirror& mirror, const Path& prefix) {
  static const std::set<std::string_view> not_its_own = {"pkgs",     "envs",     "conda-bld",
                                                         "pip.conf", ".condarc", ".mambarc"};
  const std::string real = TRY(real_path(prefix));
  const std::string records = real + "/conda-meta";
  TRY(mirror.add_folder(prefix, [&](Item& item) {
    const std::string_view name = name_of(item);
    // Conda's list of the files that hold the prefix may be gone or out of date, so any file may. Strings in bytecode
    // carry their length, and cannot be changed.
    item.relocatable =
        item.kind == Item::Kind::file && !name.ends_with(".pyc") && (folder_of(item) != records || name == "state");
    return is_useful(item) && !(folder_of(item) == real && not_its_own.contains(name));
  }));
  return {};
}

// It holds other software too, so a path below it need not be Python's.
bool is_shared_prefix(const Path& prefix) {
  const Path real = real_path(prefix).value_or(prefix);
  return real == "/" || real == "/usr" || real == "/usr/local";
}

Result<> add_base(Mirror& mirror, const PythonFacts& facts) {
  const bool is_shared = is_shared_prefix(facts.base_prefix);
  TRY(mirror.add_folder(facts.stdlib, [&](Item& item) {
    item.relocatable = !is_shared && name_of(item).starts_with("_sysconfigdata") && name_of(item).ends_with(".py");
    return is_useful(item) && name_of(item) != "site-packages" && name_of(item) != "dist-packages";
  }));
  // Compilers of kernels, such as torch.compile, build against Python.h.
  std::vector<Path> extras = {facts.base_prefix / "include" / facts.stdlib.filename()};
  std::ranges::copy_if(facts.search_path, std::back_inserter(extras),
                       [](const Path& entry) { return entry.filename() == "lib-dynload"; });
  if (!is_shared) {
    mirror.add_prefix(facts.base_prefix);
    extras.push_back(facts.base_prefix / "share/zoneinfo");
  }
  for (const Path& folder : extras) {
    if (is_folder(folder)) TRY(mirror.add_folder(folder, is_useful));
  }
  return {};
}

// A venv looks for its base in and above the `home` of pyvenv.cfg. If that only holds a link to the interpreter, as
// ~/.local/bin may, Python falls back on a compiled-in path. So in the tree, the base's folders appear in `home` too.
Result<> add_home(Mirror& mirror, const PythonFacts& facts) {
  if (!facts.home.is_absolute() || !is_folder(facts.home)) {
    return fail(fmt("{}/pyvenv.cfg has `home = {}`, which is not a folder's absolute path", facts.prefix.native(),
                    facts.home.native()),
                fmt("Change it to `home = {}/bin`, or make the venv again.", facts.base_prefix.native()));
  }
  mirror.add_prefix(facts.home);
  if (is_within(facts.home, facts.base_prefix)) return {};
  const Path home = TRY(mirror.reach(facts.home));
  const Path base = TRY(mirror.reach(facts.base_prefix));
  for (const auto* part : {"bin", "include", "lib", "lib64", "local", "share"})
    mirror.add_link(home / part, base / part);
  return {};
}

// The program named after `#!`, or on the next line in the form that installers use for long paths.
Path interpreter_of(std::string_view script) {
  constexpr std::string_view long_form = "#!/bin/sh\n'''exec' ";
  if (!script.starts_with("#!")) return {};
  script = trim(script.substr(script.starts_with(long_form) ? long_form.size() : 2));
  if (script.starts_with('"') || script.starts_with('\'')) return script.substr(1, script.find(script[0], 1) - 1);
  return script.substr(0, script.find_first_of(" \t\r\n"));
}

// Whether the program in a bin folder is a script that should be relocated.
bool prepare_script(Mirror& mirror, const Path& script, const Path& python_folder) {
  std::string head(1024, '\0');
  const auto file = open_file(script, O_RDONLY);
  head.resize(file ? read_at(file->get(), head, 0, "").value_or(0) : 0);
  if (head.contains('\0')) return false;
  const Path program = interpreter_of(head);
  if (!program.is_absolute()) return true;
  if (!program.filename().native().starts_with("python") ||
      real_path(program.parent_path()).value_or("") != python_folder) {
    return !mirror.is_below_a_prefix(program);
  }
  // The installer may have known the environment by another path.
  if (!mirror.is_below_a_prefix(program)) {
    const Path prefix = program.parent_path().parent_path();
    mirror.add_prefix(is_shared_prefix(prefix) ? program : prefix);
  }
  return mirror.add_file(program).has_value();
}

bool names_paths(std::string_view name) {
  return name == "pyvenv.cfg" || name.ends_with(".pth") || name.ends_with(".egg-link") ||
         (name.ends_with(".py") && name.contains("editable"));
}

}  // namespace

Result<> add_prefix_folder(Mirror& mirror, const Path& prefix) {
  if (!is_venv(prefix) && !is_conda_prefix(prefix)) return {};
  mirror.add_prefix(prefix);
  return is_venv(prefix) ? add_venv(mirror, prefix) : add_conda_prefix(mirror, prefix);
}

Result<> add_site_folder(Mirror& mirror, const Path& folder) {
  TRY(mirror.add_folder(folder, is_useful));
  for (const auto& name : TRY(list_folder(folder))) {
    if (!name.ends_with(".dist-info")) continue;
    for (const Path& file : files_outside_site(folder / name)) {
      if (!mirror.has(file) && is_file(file)) TRY(mirror.add_file(file));
    }
  }
  return {};
}

Result<> add_installed(Mirror& mirror, const PythonFacts& facts) {
  TRY(add_prefix_folder(mirror, facts.prefix));
  const auto is_the_bases = [&](const Path& site) { return is_within(site, facts.stdlib); };
  if (std::ranges::any_of(facts.sites, is_the_bases)) TRY(add_prefix_folder(mirror, facts.base_prefix));
  TRY(add_base(mirror, facts));
  for (const Path& site : facts.sites) TRY(add_site_folder(mirror, site));

  const Path real = TRY(mirror.add_file(facts.executable));
  if (is_file(facts.base_executable)) TRY(mirror.add_file(facts.base_executable));
  if (!facts.home.empty()) TRY(add_home(mirror, facts));
  for (const auto* name : {"python", "python3"}) {
    const Path alias = facts.executable.parent_path() / name;
    if (real_path(alias).value_or("") == real) TRY(mirror.add_file(alias));
  }
  return {};
}

void mark_relocatable(Mirror& mirror, const PythonFacts& facts, PythonLaunch& launch) {
  const Path python_folder = real_path(facts.executable.parent_path()).value_or("");
  std::set<std::string> script_folders = {python_folder};
  for (const Path& prefix : {facts.user_base, facts.prefix, facts.prefix / "local", facts.base_prefix / "local"}) {
    if (const auto real = real_path(prefix / "bin"); real && prefix.is_absolute()) script_folders.insert(*real);
  }
  std::set<std::string> in_use;
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows if a script names a link that is not in it yet.
  for (size_t index = 0; index < mirror.items().size(); ++index) {
    Item& item = mirror.items()[index];
    if (item.kind != Item::Kind::file) continue;
    if (names_paths(name_of(item))) item.relocatable = true;
    if (folder_of(item).ends_with("bin") && script_folders.contains(std::string(folder_of(item)))) {
      in_use.emplace(folder_of(item));
      if (prepare_script(mirror, item.source, python_folder)) item.relocatable = true;
    }
  }
  launch.add_program_folders(tree_path(facts.executable.parent_path()));
  in_use.erase(python_folder);
  for (const auto& folder : in_use) launch.add_program_folders(tree_path(folder));
}

}  // namespace muster
