#include "bundle/python/sources.hpp"

#include <algorithm>

#include "base/real_path.hpp"
#include "base/text.hpp"
#include "bundle/python/installed.hpp"
#include "bundle/python/metadata.hpp"
#include "bundle/python/source_folder.hpp"

namespace muster {
namespace {

std::vector<std::string> names_in(const Path& folder) {
  return list_folder(folder).value_or(std::vector<std::string>());
}

// As `pip install --target` leaves it.
bool holds_installed_packages(const Path& folder) {
  return folder.filename().native().ends_with("-packages") ||
         std::ranges::any_of(names_in(folder), [](const std::string& name) { return name.ends_with(".dist-info"); });
}

// Editable projects that are imported through a build tool's own finder, which has their paths written into it.
std::vector<Path> projects_with_finders(const Path& site) {
  std::string finders;
  std::vector<Path> projects;
  for (const auto& name : names_in(site)) {
    if (name.ends_with(".py") && name.contains("editable") && !name.starts_with("__editable__")) {
      finders += read_file(site / name).value_or("");
    } else if (name.ends_with(".dist-info")) {
      if (auto project = editable_project(site / name)) projects.push_back(*std::move(project));
    }
  }
  std::erase_if(projects, [&](const Path& project) { return !finders.contains(project.native() + "/"); });
  return projects;
}

class Sources {
 public:
  Sources(Mirror* mirror, const PythonFacts& facts, const Path& working_folder, PythonEnvironment& environment)
      : mirror_(mirror), facts_(facts), working_folder_(working_folder), environment_(environment) {}

  // For a source that only its absolute path can find.
  Result<> add_fixed(const Path& source) {
    const auto real = real_path(source);
    if (!real || mirror_ == nullptr) return {};
    mirror_->add_prefix(source);
    return ship(*real);
  }

  Result<> add_search_entry(const Path& entry, bool from_variable) {
    const auto real = real_path(entry);
    if (!real) return {};
    if (!is_installed(entry, *real) && is_in_working_folder(*real)) {
      leave_to_working_folder(*real, *real);
      return {};
    }
    // A prefix as short as /app or /src would match unrelated strings in a conda prefix's files.
    if (from_variable || entry.parent_path() == "/") {
      environment_.launch.add_python_path(tree_path(*real));
      return ship(*real);
    }
    return add_fixed(entry);
  }

  Result<> add_mapped(const PythonFacts::Mapped& mapped) {
    const Path folder = mapped.source.parent_path();
    const std::string stem = mapped.source.filename();
    for (const auto& name : names_in(folder)) {
      const bool is_module = name == stem + ".py" || (name.starts_with(stem + ".") && name.ends_with(".so"));
      const auto real = real_path(folder / name);
      if (!real || (name != stem && !is_module)) continue;
      if (mapped.package == stem && real->filename() == name && is_in_working_folder(real->parent_path())) {
        leave_to_working_folder(*real, real->parent_path());
      } else if (mirror_ != nullptr) {
        mirror_->add_prefix(folder.parent_path() == "/" ? folder / name : folder);
        TRY(ship(*real));
      }
    }
    return {};
  }

 private:
  bool is_installed(const Path& entry, const Path& real) const {
    if (mirror_ != nullptr) return mirror_->has(real);
    return std::ranges::any_of(facts_.sites, [&](const Path& site) { return is_within(entry, site); });
  }

  bool is_in_working_folder(const Path& real) const {
    return !working_folder_.empty() && is_within(real, working_folder_);
  }

  // One unrelated project that is too large should not stop every job.
  SourceFolder list_or_warn(const Path& folder) {
    auto listed = list_source_folder(folder);
    if (listed) return *std::move(listed);
    environment_.warnings.push_back(fmt(
        "Python imports from a folder that is not shipped, because {}; list what is not code in a .musterignore there",
        listed.error().message));
    return {};
  }

  Result<> ship(const Path& real) {
    if (mirror_ == nullptr || mirror_->has(real)) return {};
    if (is_folder(real) && holds_installed_packages(real)) return add_site_folder(*mirror_, real);
    TRY(mirror_->add_file(real));
    if (!is_folder(real)) return {};
    for (Item& item : list_or_warn(real).items) mirror_->add(std::move(item));
    return {};
  }

  void leave_to_working_folder(const Path& real, const Path& search_entry) {
    const std::string entry = search_entry.lexically_relative(working_folder_);
    if (!std::ranges::contains(environment_.launch.working_python_path(), entry)) {
      environment_.launch.add_working_python_path(entry);
    }
    const auto require = [&](const Path& file) {
      environment_.required.push_back(file.lexically_relative(working_folder_));
    };
    if (is_folder(real)) {
      std::ranges::for_each(list_or_warn(real).needed, require);
    } else {
      require(real);
    }
  }

  Mirror* mirror_;
  const PythonFacts& facts_;
  Path working_folder_;
  PythonEnvironment& environment_;
};

}  // namespace

Result<> add_sources(Mirror* mirror, const PythonFacts& facts, const Path& working_folder,
                     PythonEnvironment& environment) {
  Sources sources(mirror, facts, working_folder, environment);
  for (const Path& site : facts.sites) {
    for (const Path& project : projects_with_finders(site)) TRY(sources.add_fixed(project));
  }
  // PYTHONPATH comes before the standard library, and what .pth files add comes after it.
  bool from_variable = true;
  for (const Path& entry : facts.search_path) {
    from_variable = from_variable && entry != facts.stdlib;
    const bool is_own = is_within(entry, facts.stdlib) || std::ranges::contains(facts.sites, entry);
    if (from_variable || !is_own) TRY(sources.add_search_entry(entry, from_variable));
  }
  for (const auto& mapped : facts.mapped) TRY(sources.add_mapped(mapped));
  return {};
}

}  // namespace muster
