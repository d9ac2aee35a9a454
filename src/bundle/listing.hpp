#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace muster {

struct FileStat {
  uint32_t mode = 0;  // Permission bits only.
  uint64_t size = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;
  uint64_t device = 0;
  uint64_t inode = 0;

  bool operator==(const FileStat&) const = default;
};

FileStat file_stat_of(const struct stat& status);

// One entry of a tree that is to be bundled.
struct Item {
  enum class Kind { file, folder, link };

  std::string path;    // In the tree: relative, with no "." or "..".
  std::string source;  // On this disk.
  Kind kind = Kind::file;
  FileStat stat;
  std::string target;  // Of a link.

  // If a file holds any of the listing's prefixes, or a link's target starts with one, the node puts the built tree's
  // own path in front of each.
  bool relocatable = false;
};

// Items may come in any order, and their parent folders may be left out. Of two with one path, the later stands.
struct Listing {
  std::vector<Item> items;
  std::vector<std::string> prefixes;  // Absolute paths on this disk, which the tree mirrors below its root.
};

// Describes one path without following a link there. Sockets, devices and pipes are `absent`.
Result<Item> describe_item(const Path& source, std::string path);

// May change the item. False leaves it out, and for a folder all that is below it.
using ItemFilter = std::function<bool(Item&)>;

// Adds what is below the folder `source`, under `destination` (empty for the root). A folder is offered to `keep`
// before its contents. Links are not followed, and an entry that vanishes meanwhile is skipped.
Result<> add_tree(Listing& listing, const Path& source, const std::string& destination, const ItemFilter& keep = {});

}  // namespace muster
