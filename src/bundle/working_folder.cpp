#include "bundle/working_folder.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/real_path.hpp"
#include "bundle/ignore/never_shipped.hpp"
#include "bundle/ignore/rules.hpp"
#include "bundle/ignore/size_limit.hpp"

namespace muster {
namespace {

using Verdict = IgnoreRules::Verdict;

// Resolves as much of the path as exists.
Path resolved(const Path& path) {
  std::error_code error;
  const Path real = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
  const Path known = error ? path.lexically_normal() : real;
  return known.has_filename() ? known : known.parent_path();
}

// False if the link leads out of `folder`. Otherwise makes its target hold wherever the folder is put.
bool confine_link(Item& link, const Path& folder) {
  const Path parent = Path(link.source).parent_path();
  const Path target = resolved(parent / link.target);
  if (!is_within(target, folder)) return false;
  const Path as_written = (parent.lexically_relative(folder) / link.target).lexically_normal();
  if (as_written.is_absolute() || *as_written.begin() == "..") link.target = target.lexically_relative(parent);
  return true;
}

class CodeWalk {
 public:
  CodeWalk(const Path& folder, const std::vector<Path>& skipped)
      : folder_(folder), rules_(IgnoreRules::with_git(folder)), limit_(folder) {
    for (const Path& path : skipped) skipped_.insert(resolved(path));
    // After `python -m venv .` the environment lies among the code.
    if (is_file(folder / "pyvenv.cfg")) {
      for (const auto* part : {"bin", "include", "lib", "lib64", "share", "pyvenv.cfg"}) venv_.insert(folder / part);
    }
  }

  Result<> add_to(Snapshot& snapshot, const std::string& destination) {
    TRY(add_tree(snapshot.listing, folder_, destination, [&](Item& item) {
      if (limit_.should_stop()) return false;
      if (auto left_out = reason_to_leave_out(item)) {
        snapshot.left_out.push_back(*std::move(left_out));
        return false;
      }
      limit_.count(item);
      return true;
    }));
    if (const auto checked = limit_.check(); !checked) {
      return fail("the working folder " + checked.error().message,
                  "Run from the folder that holds your code, or list what is not code in .musterignore. Pass data with "
                  "--file to copy it to each node, or with --mount if the nodes can see it already.");
    }
    return {};
  }

 private:
  std::optional<LeftOut> reason_to_leave_out(Item& item) {
    const auto because = [&](std::string_view reason, bool routine = false) {
      return LeftOut{item.path, std::string(reason), routine};
    };
    if (skipped_.contains(item.source)) return because("the job's own output", true);
    if (venv_.contains(item.source)) return because("a Python environment", true);
    if (const auto reason = routine_reason(item)) return because(*reason, true);

    const bool is_folder = item.kind == Item::Kind::folder;
    const Verdict verdict = rules_.judge(item);
    if (verdict == Verdict::ignored_by_muster) return because("in .musterignore");
    // The node needs .musterignore, to leave the same things out of the results.
    if (verdict == Verdict::ignored_by_git && name_of(item) != ".musterignore" &&
        !(is_folder && rules_.wants_something_in(item))) {
      return because("in .gitignore");
    }
    if (verdict != Verdict::named && looks_like_a_secret(item)) return because("looks like a secret");
    if (item.kind == Item::Kind::link) {
      if (!confine_link(item, folder_)) return because("a link to " + item.target);
    } else if (::access(item.source.c_str(), is_folder ? R_OK | X_OK : R_OK) != 0) {
      return because("not readable");
    }
    if (is_folder) rules_.enter(item.source, verdict);
    return std::nullopt;
  }

  Path folder_;
  IgnoreRules rules_;
  SizeLimit limit_;
  std::set<std::string> skipped_;
  std::set<std::string> venv_;
};

Result<> add_required(Snapshot& snapshot, const Path& folder, const std::vector<std::string>& required,
                      const std::vector<Path>& skipped) {
  std::unordered_map<std::string, Item::Kind> listed = {{".", Item::Kind::folder}};
  for (const Item& item : snapshot.listing.items) listed[item.path] = item.kind;
  const auto is_behind_a_link = [&](Path path) {
    while (!path.empty() && !listed.contains(path)) path = path.parent_path();
    return !path.empty() && listed[path] == Item::Kind::link;
  };
  for (const auto& given : required) {
    Path path = Path(given).lexically_normal();
    if (!path.has_filename()) path = path.parent_path();
    if (listed.contains(path) && !is_behind_a_link(path)) continue;
    const Path source = TRY(real_path(folder / path));
    // Links that are kept stay within the folder, so the file belongs where they lead.
    if (is_behind_a_link(path) && is_within(source, folder)) path = source.lexically_relative(folder);
    const Item item = TRY(describe_item(source, path));
    if (!listed.emplace(path, item.kind).second) continue;
    snapshot.listing.items.push_back(item);
    if (item.kind == Item::Kind::folder) TRY(CodeWalk(source, skipped).add_to(snapshot, path));
  }
  std::erase_if(snapshot.left_out, [&](const LeftOut& left_out) { return listed.contains(left_out.path); });
  return {};
}

bool is_unchanged(const Item& before, const Item& now) {
  if (before.kind != now.kind) return false;
  return now.kind == Item::Kind::file ? before.stat == now.stat : before.target == now.target;
}

}  // namespace

Result<Snapshot> snapshot_working_folder(const Path& folder, const std::vector<std::string>& required,
                                         const std::vector<Path>& skipped) {
  const Path real = TRY(real_path(folder));
  Snapshot snapshot;
  TRY(CodeWalk(real, skipped).add_to(snapshot, ""));
  TRY(add_required(snapshot, real, required, skipped));
  std::ranges::sort(snapshot.left_out, {}, &LeftOut::path);
  return snapshot;
}

Result<> add_input(Listing& listing, const Path& source, const std::string& destination) {
  const Item top = TRY(describe_item(TRY(real_path(source)), destination));
  if (!destination.empty()) listing.items.push_back(top);
  if (top.kind != Item::Kind::folder) return {};

  std::vector<Item> open_folders = {top};
  return add_tree(listing, top.source, destination, [&](Item& item) {
    while (open_folders.size() > 1 && !item.path.starts_with(open_folders.back().path + "/")) open_folders.pop_back();
    if (item.kind == Item::Kind::link) {
      auto target = real_path(item.source).and_then([&](const Path& real) { return describe_item(real, item.path); });
      const auto loops = [&](const Item& open) { return is_within(open.source, target->source); };
      if (!target || std::ranges::any_of(open_folders, loops)) return false;
      item = *std::move(target);
    }
    if (item.kind == Item::Kind::folder) open_folders.push_back(item);
    return true;
  });
}

Result<Listing> list_changes(const Path& folder, const Listing& before) {
  std::unordered_map<std::string_view, const Item*> known;
  for (const Item& item : before.items) known[item.path] = &item;

  const Path real = TRY(real_path(folder));
  auto rules = IgnoreRules::without_git(real);
  Listing changes;
  Listing folders;
  TRY(add_tree(folders, real, "", [&](Item& item) {
    const Verdict verdict = rules.judge(item);
    if (verdict == Verdict::ignored_by_muster || name_of(item) == "__pycache__") return false;
    if (const auto earlier = known.find(item.path); earlier == known.end() || !is_unchanged(*earlier->second, item)) {
      if (item.kind == Item::Kind::link) confine_link(item, real);
      changes.items.push_back(item);
    }
    if (item.kind == Item::Kind::folder) rules.enter(item.source, verdict);
    return item.kind == Item::Kind::folder;
  }));
  return changes;
}

}  // namespace muster
