#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <string_view>

#include "bundle/formats.pb.h"
#include "bundle/listing.hpp"

namespace muster {

// Remembers the hashes of one listing's files. It is only a cache: one that cannot be read or written is ignored.
class StatCache {
 public:
  // Each environment and each working folder has its own file in `folder`, which may be empty for no cache.
  StatCache(const Path& folder, const Listing& listing);

  // Fills in the entry's `chunks` and `relocate` if the item is as it was when they were remembered.
  bool recall(const Item& item, stored::Entry& entry) const;

  // Replaces all that was remembered. `items` and the tree's entries correspond, and were read after `read_ns`.
  void save(const std::vector<Item>& items, const stored::Tree& tree, int64_t read_ns) const;

 private:
  struct Found {
    std::string_view chunks;
    bool relocate;
  };

  void index();

  Path file_;
  stored::KnownFiles known_;
  boost::unordered_flat_map<std::string_view, Found, std::hash<std::string_view>> by_key_;
};

}  // namespace muster
