#pragma once

#include <string>

#include "base/store.hpp"
#include "bundle/formats.pb.h"

namespace muster {

// The whole packs in one area of a store, with their indexes. The store's listing says which there are; the file in
// `cache`, if that is not empty, only saves reading their indexes again.
class PackCatalog {
 public:
  PackCatalog(Store& store, std::string area, const Path& cache);

  Result<> load();

  // Sorted by name after `load`.
  const auto& packs() const { return known_.packs(); }

  void add(stored::KnownPacks::Pack pack) { *known_.add_packs() = std::move(pack); }
  void save() const;

 private:
  stored::KnownPacks remembered() const;
  Result<> read_index(stored::KnownPacks::Pack& pack) const;

  Store* store_;
  std::string area_;
  Path file_;
  stored::KnownPacks known_;
};

}  // namespace muster
