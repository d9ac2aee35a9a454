#include "bundle/python/libraries.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "base/architecture.hpp"
#include "base/environment.hpp"
#include "base/parallel.hpp"
#include "base/real_path.hpp"
#include "base/text.hpp"
#include "bundle/ignore/never_shipped.hpp"
#include "bundle/python/system_libraries.hpp"

namespace muster {
namespace {

// A package may load its own copy of a library by hand, which no header shows. The system's copy goes along too, in
// case it does not, unless it is as large as CUDA's are.
constexpr uint64_t max_spare_library = 32 * mebibyte;

bool is_library_name(std::string_view name) { return name.ends_with(".so") || name.contains(".so."); }

struct Binary {
  Path path;
  Elf elf;
  bool exposed = false;  // It will be loaded through a link in another folder, where $ORIGIN is of no use.
};

std::vector<Binary> read_binaries(const std::deque<Item>& items, uint16_t machine) {
  std::vector<const Item*> candidates;
  for (const Item& item : items) {
    const std::string_view name = name_of(item);
    const bool is_program = (item.stat.mode & 0100) != 0 && !name.contains('.');
    if (item.kind == Item::Kind::file && (is_program || is_library_name(name))) candidates.push_back(&item);
  }
  std::ranges::sort(candidates, {}, &Item::source);
  std::vector<Binary> binaries(candidates.size());
  std::ignore = parallel_for(candidates.size(), usable_cores(), [&](size_t index, unsigned) -> Result<> {
    binaries[index] = {candidates[index]->source, read_elf(candidates[index]->source).value_or(Elf{})};
    return {};
  });
  std::erase_if(binaries, [&](const Binary& binary) { return binary.elf.machine != machine; });
  return binaries;
}

class Closure {
 public:
  Closure(Mirror& mirror, const Binary& interpreter, PythonLaunch& launch)
      : mirror_(mirror),
        launch_(launch),
        system_(interpreter.elf.machine, variable("LD_LIBRARY_PATH").value_or("")),
        glibc_here_(interpreter.elf.machine == own_architecture.machine ? system_.glibc() : UINT32_MAX),
        pending_{interpreter} {
    if (!interpreter.elf.has_runpath) inherited_ = folders_of(interpreter);
    note_glibc(interpreter);
    for (Binary& binary : read_binaries(mirror.items(), interpreter.elf.machine)) {
      bundled_.insert(binary.path.filename());
      pending_.push_back(std::move(binary));
    }
  }

  Result<> complete() {
    for (; !pending_.empty(); pending_.pop_front()) {
      const Binary& binary = pending_.front();
      if (!binary.exposed && is_library_name(binary.path.filename().native())) note_glibc(binary);
      auto folders = folders_of(binary);
      if (!binary.elf.has_runpath) folders.append_range(inherited_);
      for (const auto& name : binary.elf.needed) {
        if (!must_be_the_nodes_own(name) && !name.contains('/')) TRY(resolve(name, binary, folders));
      }
    }
    for (const auto& [name, library] : exposed_) {
      if (!library) continue;
      auto& entry = *launch_.add_libraries();
      entry.set_name(name);
      entry.set_path(tree_path(library->path));
      entry.set_glibc(library->elf.needed_glibc());
      entry.set_always(name.starts_with("libpython"));
      for (const auto& version : versions_[name]) {
        if (library->elf.defined_versions.contains(version)) entry.add_versions(version);
      }
    }
    return {};
  }

 private:
  struct Folder {
    std::string path;
    bool moves_along;  // It is given relative to the binary.
  };

  std::vector<Folder> folders_of(const Binary& binary) {
    std::vector<Folder> folders;
    const std::string origin = binary.path.parent_path();
    for (std::string path : split(binary.elf.library_path, ':')) {
      const bool moves_along = path.starts_with('$');
      for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
        if (path.starts_with(token)) path.replace(0, token.size(), origin);
      }
      const auto [known, is_new] = folder_exists_.try_emplace(path);
      if (is_new) known->second = path.starts_with('/') && is_folder(path);
      if (known->second) folders.push_back({std::move(path), moves_along});
    }
    return folders;
  }

  Result<> resolve(const std::string& name, const Binary& user, const std::vector<Folder>& folders) {
    std::optional<Path> fixed;
    for (const Folder& folder : folders) {
      const std::string path = folder.path + "/" + name;
      const bool found_by_itself = folder.moves_along && !user.exposed;
      if (found_by_itself && settled_.contains(path)) return {};
      if (!is_file(path)) continue;
      if (found_by_itself) return add_relative(path);
      if (!fixed) fixed = path;
    }
    if (const auto needs = user.elf.needed_versions.find(name); needs != user.elf.needed_versions.end()) {
      versions_[name].insert_range(needs->second);
    }
    return expose(name, fixed);
  }

  Result<> add_relative(const std::string& path) {
    settled_.insert(path);
    if (mirror_.has(TRY(mirror_.reach(path)))) return {};
    const Path real = TRY(mirror_.add_file(path));
    pending_.push_back({real, read_elf(real).value_or(Elf{})});
    return {};
  }

  // A library that is missing here too is optional, or else the environment is broken here too.
  Result<> expose(const std::string& name, const std::optional<Path>& fixed) {
    const auto [entry, is_new] = exposed_.try_emplace(name);
    if (entry->second || (!is_new && !fixed)) return {};
    auto found = fixed ? FoundLibrary{*fixed, read_elf(*fixed).value_or(Elf{})} : system_.find(name);
    if (!found) return {};
    const Item file = TRY(describe_item(TRY(real_path(found->path)), ""));
    if (!fixed && bundled_.contains(name) && file.stat.size > max_spare_library) return {};
    pending_.push_back({found->path, found->elf, true});
    if (name.starts_with("libpython")) note_glibc(pending_.back());
    found->path = TRY(mirror_.add_file(file.source));
    entry->second = std::move(found);
    return {};
  }

  // A binary that cannot load here either is not in use. That says nothing of another architecture's.
  void note_glibc(const Binary& binary) {
    const uint32_t needed = binary.elf.needed_glibc();
    if (needed <= launch_.glibc() || needed > glibc_here_) return;
    launch_.set_glibc(needed);
    launch_.set_glibc_needed_by(binary.path);
  }

  Mirror& mirror_;
  PythonLaunch& launch_;
  SystemLibraries system_;
  uint32_t glibc_here_;
  std::deque<Binary> pending_;
  std::vector<Folder> inherited_;
  std::set<std::string> bundled_;
  std::unordered_set<std::string> settled_;
  std::unordered_map<std::string, bool> folder_exists_;
  std::map<std::string, std::optional<FoundLibrary>> exposed_;
  std::map<std::string, std::set<std::string>> versions_;
};

}  // namespace

Result<> add_libraries(Mirror& mirror, const Path& interpreter, PythonLaunch& launch) {
  const Path real = TRY(real_path(interpreter));
  const auto elf = read_elf(real);
  if (!elf) {
    return fail(fmt("cannot ship {}: it is not a 64-bit Linux program", real.native()),
                "Name another environment with --python, or use the nodes' own with --python none.");
  }
  launch.set_machine(elf->machine);
  launch.set_loader(elf->loader);
  return Closure(mirror, {real, *elf}, launch).complete();
}

}  // namespace muster
