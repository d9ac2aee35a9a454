#pragma once

#include <optional>
#include <vector>

#include "bundle/cache_slot.hpp"
#include "bundle/fetch.hpp"
#include "bundle/relocation.hpp"

namespace muster {

// A tree in the node's cache, as its record describes it.
struct RecordedTree {
  Manifest manifest;
  stored::TreeRecord record;  // Less the manifest.

  // Nothing if the record is missing or damaged.
  static std::optional<RecordedTree> read(const Path& folder);
};

// Brings a slot's folder, or its draft, to what a manifest says. Building and repairing are the same steps, which
// begin with `start_empty` or with `check`.
class TreeBuilder {
 public:
  // `root` is where the files will be when they are used.
  TreeBuilder(RecordedTree tree, Path folder, const Path& root);

  Result<> start_empty();

  // Compares the folder with the record, and removes what differs. Returns whether all was there.
  Result<bool> check();

  // Links to the files that another tree has with the same contents, mode and time.
  void borrow_from(const RecordedTree& other, const Path& other_folder);

  struct Needs {
    uint64_t bytes = 0;
    uint64_t files = 0;
  };
  Needs needs() const;

  // Fetches what is still missing, relocates, and writes the record.
  Result<> finish(const Manifest& source, const Supply& supply);

  bool lacks_contents() const { return !missing_files_.empty(); }
  const Manifest& manifest() const { return manifest_; }

 private:
  std::string path_of(size_t place) const { return files_ + manifest_[place].path(); }
  Result<> make_parts() const;
  Result<bool> check_folders() const;
  bool is_derived_whole(size_t place) const;
  Result<> make_derived(size_t place);

  Manifest manifest_;
  stored::TreeRecord record_;
  Path folder_;
  std::string files_;  // With a slash.
  Relocation relocation_;
  std::vector<size_t> missing_files_;    // Those whose contents come from the store or from another tree.
  std::vector<size_t> missing_derived_;  // Links, and the relocated copies of files.
};

}  // namespace muster
