#pragma once

#include <deque>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "bundle/listing.hpp"

namespace muster {

// An absolute path's place in a tree that mirrors this disk.
inline std::string tree_path(const Path& path) { return path.relative_path(); }

// Builds a listing that mirrors parts of this disk. Everything is listed once, at its real path, together with the
// links by which it was reached, so a path that worked here works below the tree's root.
class Mirror {
 public:
  // Lists the links on the way to `path`, and returns its real path.
  Result<Path> reach(const Path& path);

  // Both return the real path. What is listed already is not offered to `keep`, which runs on several threads.
  Result<Path> add_file(const Path& path);
  Result<Path> add_folder(const Path& path, const ItemFilter& keep);

  // For an item that is already at its real path.
  void add(Item item);

  // A link that only the tree has.
  void add_link(const Path& path, const Path& target);

  // Lists what the links so far lead to, and makes them relative. Returns warnings about those it cannot follow.
  std::vector<std::string> follow_links();

  bool has(const Path& real) const { return paths_.contains(std::string_view(real.native()).substr(1)); }

  // Relocatable files may name this path, or its real path.
  void add_prefix(const Path& path);
  bool is_below_a_prefix(const Path& path) const;

  std::deque<Item>& items() { return items_; }

  Listing finish() &&;

 private:
  Result<> follow_link(Item& item);
  Result<> add_linked_folder(const Path& folder);

  std::deque<Item> items_;
  std::unordered_set<std::string_view> paths_{100'000};  // Views of the items, with room for a large environment.
  std::set<std::string> passed_;  // Links that were only on the way to something: the rest behind them is not needed.
  std::set<Path> prefixes_;
};

}  // namespace muster
