#include "bundle/python/mirror.hpp"

#include <algorithm>
#include <ranges>

#include "base/environment.hpp"
#include "base/parallel.hpp"
#include "base/real_path.hpp"
#include "bundle/ignore/never_shipped.hpp"
#include "bundle/ignore/size_limit.hpp"
#include "bundle/python/system_libraries.hpp"

namespace muster {
namespace {

// The kernel's limit.
constexpr int max_links_in_a_path = 40;

// A login node may have hundreds of cores, and many users.
constexpr unsigned max_threads = 8;

void make_relative(Item& link) {
  if (!link.target.starts_with('/')) return;
  link.target = Path(link.target).lexically_relative(Path(link.source).parent_path());
}

bool is_the_nodes_own(const Path& path) {
  return is_within(path, "/dev") || is_within(path, "/proc") || is_within(path, "/sys") ||
         must_be_the_nodes_own(path.filename().native());
}

}  // namespace

Result<Path> Mirror::reach(const Path& path) {
  std::deque<Path> ahead(path.begin(), path.end());
  Path real;
  for (int links = 0; !ahead.empty();) {
    const Path name = std::move(ahead.front());
    ahead.pop_front();
    if (name.empty() || name == ".") continue;
    real = name == ".." ? real.parent_path() : real / name;
    Item item = TRY(describe_item(real, tree_path(real)));
    if (item.kind != Item::Kind::link) continue;
    if (++links > max_links_in_a_path) return fail_errno("follow", path.native(), ELOOP);
    const Path target = item.target;
    ahead.insert(ahead.begin(), target.begin(), target.end());
    real = real.parent_path();
    if (paths_.contains(item.path)) continue;
    make_relative(item);
    passed_.insert(item.path);
    add(std::move(item));
  }
  return real;
}

void Mirror::add(Item item) {
  // A folder's times and size change with files that are not shipped.
  if (item.kind == Item::Kind::folder) item.stat = {.mode = item.stat.mode};
  if (!paths_.insert(items_.emplace_back(std::move(item)).path).second) items_.pop_back();
}

Result<Path> Mirror::add_file(const Path& path) {
  Path real = TRY(reach(path));
  if (!has(real)) add(TRY(describe_item(real, tree_path(real))));
  return real;
}

Result<Path> Mirror::add_folder(const Path& path, const ItemFilter& keep) {
  Path real = TRY(reach(path));
  if (has(real)) return real;
  add(TRY(describe_item(real, tree_path(real))));
  // One depth at a time, on all cores. The order of the items does not depend on the threads.
  for (std::vector<const Item*> folders = {&items_.back()}; !folders.empty();) {
    std::vector<std::vector<Item>> found(folders.size());
    TRY(parallel_for(folders.size(), std::min(usable_cores(), max_threads), [&](size_t index, unsigned) {
      Listing none;
      const auto listed = add_tree(none, folders[index]->source, folders[index]->path, [&](Item& item) {
        if (!paths_.contains(item.path) && keep(item)) found[index].push_back(std::move(item));
        return false;
      });
      return is_absent(listed) ? Result<>() : listed;
    }));
    folders.clear();
    for (Item& item : found | std::views::join) {
      add(std::move(item));
      if (items_.back().kind == Item::Kind::folder) folders.push_back(&items_.back());
    }
  }
  return real;
}

void Mirror::add_link(const Path& path, const Path& target) {
  passed_.insert(tree_path(path));
  add({.path = tree_path(path),
       .source = path,
       .kind = Item::Kind::link,
       .target = target.lexically_relative(path.parent_path())});
}

std::vector<std::string> Mirror::follow_links() {
  std::vector<std::string> warnings;
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows as links are followed.
  for (size_t index = 0; index < items_.size(); ++index) {
    if (items_[index].kind != Item::Kind::link || passed_.contains(items_[index].path)) continue;
    if (const auto followed = follow_link(items_[index]); !followed) {
      warnings.push_back(fmt("the link {} is not followed: {}", items_[index].source, followed.error().message));
    }
  }
  return warnings;
}

Result<> Mirror::follow_link(Item& item) {
  const Path link = item.source;
  if (!has((link.parent_path() / item.target).lexically_normal())) {
    const auto real = real_path(link);
    if (!real || is_the_nodes_own(*real)) return {};
    if (!has(*real)) {
      Item target = TRY(describe_item(*real, tree_path(*real)));
      if (looks_like_a_secret(target)) return fail(target.source + " looks like a secret");
      if (is_within(link, *real)) return fail("it leads to a folder above itself");
      if (target.kind == Item::Kind::folder) TRY(add_linked_folder(*real));
      add(std::move(target));
    }
    TRY(reach(link));
  }
  make_relative(item);
  return {};
}

Result<> Mirror::add_linked_folder(const Path& folder) {
  Listing found;
  SizeLimit limit(folder);
  TRY(add_tree(found, folder, tree_path(folder), [&](const Item& item) {
    if (limit.should_stop() || routine_reason(item) || looks_like_a_secret(item)) return false;
    limit.count(item);
    return true;
  }));
  TRY(limit.check());
  for (Item& item : found.items) add(std::move(item));
  return {};
}

void Mirror::add_prefix(const Path& path) {
  if (const auto real = reach(path)) prefixes_.insert({*real, (path / "").lexically_normal().parent_path()});
}

bool Mirror::is_below_a_prefix(const Path& path) const {
  return std::ranges::any_of(prefixes_, [&](const Path& prefix) { return is_within(path, prefix); });
}

Listing Mirror::finish() && {
  Listing listing{.items = {std::from_range, items_ | std::views::as_rvalue}};
  for (const Path& prefix : prefixes_) {
    if (listing.prefixes.empty() || !is_within(prefix, listing.prefixes.back())) listing.prefixes.push_back(prefix);
  }
  return listing;
}

}  // namespace muster
