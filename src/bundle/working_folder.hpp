#pragma once

#include <string>
#include <vector>

#include "bundle/listing.hpp"

namespace muster {

struct LeftOut {
  std::string path;    // Relative to the folder; of a whole folder, only its top.
  std::string reason;  // A few words: "in .gitignore", "looks like a secret", "a link to /data".
  bool routine;        // Nobody would miss it: .git, __pycache__, an environment, earlier results.
};

struct Snapshot {
  Listing listing;
  std::vector<LeftOut> left_out;
};

// The user's code as it is to be shipped. `required` (relative paths, such as the script) is kept whatever the rules
// say, and `skipped` (absolute paths, such as the output folder) never is.
Result<Snapshot> snapshot_working_folder(const Path& folder, const std::vector<std::string>& required,
                                         const std::vector<Path>& skipped);

// Adds a file or a whole folder that the user named, following links, with no rules applied.
Result<> add_input(Listing& listing, const Path& source, const std::string& destination);

// What tasks made or changed in `folder`, given a listing of it from before they started. Only .musterignore applies,
// and __pycache__ is left out.
Result<Listing> list_changes(const Path& folder, const Listing& before);

}  // namespace muster
