#pragma once

#include <vector>

#include "bundle/listing.hpp"

namespace muster {

struct SourceFolder {
  std::vector<Item> items;   // Their paths mirror this disk.
  std::vector<Path> needed;  // Those without which imports would fail.
};

// Lists what can be imported from a folder that the user edits: its packages with their data files, and elsewhere only
// code and small settings files. Git's rules hold, except for what a build leaves behind. `folder` is a real path.
Result<SourceFolder> list_source_folder(const Path& folder);

}  // namespace muster
