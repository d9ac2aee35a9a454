#include "bundle/python/source_folder.hpp"

#include <algorithm>
#include <set>

#include "base/real_path.hpp"
#include "bundle/ignore/never_shipped.hpp"
#include "bundle/ignore/rules.hpp"
#include "bundle/ignore/size_limit.hpp"
#include "bundle/python/mirror.hpp"

namespace muster {
namespace {

using Verdict = IgnoreRules::Verdict;

bool is_built(std::string_view name) { return name.ends_with(".so") || name.contains(".so."); }
bool is_code(std::string_view name) { return name.ends_with(".py") || is_built(name); }
bool is_package(const Path& folder) { return is_file(folder / "__init__.py"); }
bool is_metadata(std::string_view name) { return name.ends_with(".egg-info"); }

bool is_setting(const Item& file) {
  static const std::set<Path> extensions = {".toml", ".cfg", ".ini", ".yaml", ".yml", ".pyi"};
  const Path name = name_of(file);
  return file.stat.size < mebibyte && (extensions.contains(name.extension()) || name.stem() == "VERSION");
}

bool is_importable(std::string_view name) { return name.find_first_of(".- ") == std::string_view::npos; }

// Tells a namespace package from a data set by a glance, so that the data set is never walked.
bool holds_code(const Path& folder, int depth = 3) {
  constexpr size_t max_names = 200;
  constexpr size_t max_folders = 8;
  std::vector<Path> below;
  std::error_code error;
  std::filesystem::directory_iterator entry(folder, error);
  for (size_t seen = 0; !error && entry != end(entry) && seen < max_names; entry.increment(error), ++seen) {
    const std::string name = entry->path().filename();
    if (is_code(name)) return true;
    if (depth > 1 && below.size() < max_folders && is_importable(name)) below.push_back(entry->path());
  }
  return std::ranges::any_of(below, [&](const Path& next) { return holds_code(next, depth - 1); });
}

class SourceWalk {
 public:
  explicit SourceWalk(const Path& folder) : root_(folder), rules_(IgnoreRules::with_git(folder)), limit_(folder) {
    if (is_package(folder)) package_ = folder / "";
  }

  Result<SourceFolder> run() {
    Listing listing;
    TRY(add_tree(listing, root_, tree_path(root_), [&](const Item& item) {
      if (limit_.should_stop() || routine_reason(item) || !keep(item)) return false;
      limit_.count(item);
      return true;
    }));
    TRY(limit_.check());
    return SourceFolder{std::move(listing.items), std::move(needed_)};
  }

 private:
  bool keep(const Item& item) {
    if (!item.source.starts_with(package_)) package_.clear();
    const Verdict verdict = rules_.judge(item);
    if (verdict == Verdict::ignored_by_muster) return false;
    if (verdict != Verdict::named && looks_like_a_secret(item)) return false;
    if (item.kind == Item::Kind::folder) return keep_folder(item, verdict);

    const std::string_view name = name_of(item);
    const bool ignored = verdict == Verdict::ignored_by_git;
    const bool links_to_package = item.kind == Item::Kind::link && is_package(item.source);
    const bool is_needed = is_built(name) || is_metadata(Path(item.source).parent_path().native()) ||
                           ((is_code(name) || links_to_package) && (!ignored || !package_.empty()));
    if (is_needed) {
      if (item.kind == Item::Kind::file || real_path(item.source)) needed_.emplace_back(item.source);
      return true;
    }
    if (item.kind == Item::Kind::link && !is_within(real_path(item.source).value_or(Path()), root_)) return false;
    return !ignored && (verdict != Verdict::kept || !package_.empty() || is_setting(item));
  }

  bool keep_folder(const Item& folder, Verdict verdict) {
    const std::string_view name = name_of(folder);
    const bool ignored = verdict == Verdict::ignored_by_git;
    const bool holds_settings = name == "conf" || name == "config" || name == "configs";
    if (package_.empty() && (is_metadata(name) || is_package(folder.source))) package_ = folder.source + "/";
    // Builds put libraries in folders such as lib/, which most .gitignore files list.
    const bool wanted = package_.empty() ? !ignored && (verdict != Verdict::kept || holds_settings ||
                                                        (is_importable(name) && holds_code(folder.source)))
                                         : !ignored || is_metadata(name) || holds_code(folder.source);
    if (wanted) rules_.enter(folder.source, verdict);
    return wanted;
  }

  Path root_;
  IgnoreRules rules_;
  SizeLimit limit_;
  std::string package_;  // The outermost one that the walk is in, ending in a slash.
  std::vector<Path> needed_;
};

}  // namespace

Result<SourceFolder> list_source_folder(const Path& folder) { return SourceWalk(folder).run(); }

}  // namespace muster
