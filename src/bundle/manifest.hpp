#pragma once

#include <string>
#include <vector>

#include "base/store.hpp"
#include "bundle/formats.pb.h"
#include "bundle/reference.pb.h"

namespace muster {

std::string encode_manifest(const stored::Manifest& manifest);
std::string tree_hash(const stored::Manifest& manifest);

// A manifest that is consistent, and whose entries all lie inside the tree: each one's parent is a folder of the tree.
class Manifest {
 public:
  static Result<Manifest> check(stored::Manifest message);
  static Result<Manifest> load(const BundleRef& bundle, Store& store);

  size_t size() const { return tree_.entries_size(); }
  const stored::Entry& operator[](size_t entry) const { return tree_.entries(static_cast<int>(entry)); }
  std::vector<std::string> prefixes() const { return {tree_.prefixes().begin(), tree_.prefixes().end()}; }

  // The place in `message().packs()` of the pack that holds a chunk of an entry.
  size_t pack_of(size_t entry, size_t chunk) const {
    return message_.chunk_packs(static_cast<int>(first_chunks_[entry] + chunk));
  }

  const stored::Manifest& message() const { return message_; }

 private:
  Manifest() = default;

  stored::Manifest message_;
  stored::Tree tree_;
  std::vector<size_t> first_chunks_;
};

// Empty for a path at the top of a tree.
std::string_view parent_of(std::string_view path);

// Refuses a tree with an entry that would land outside it, or with one that is out of order or inconsistent.
Result<> check_tree(const stored::Tree& tree);

}  // namespace muster
