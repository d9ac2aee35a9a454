#pragma once

#include "client/follower.hpp"

namespace muster::web {

// A job's files on this machine. Links are not followed, so none of them lies outside `folder`.
struct ResultFiles {
  struct File {
    std::string path;  // In the folder.
    uint64_t size = 0;
  };

  std::string folder;  // Or a URL, whose files are not listed. Empty if they are nowhere yet.
  std::vector<File> files;
  bool is_partial = false;  // There were too many to list.
};

// Of a job that ran in place, these are the files that changed while it ran, less hidden ones and environments.
ResultFiles list_results(const Record& record);

// What --fit has drawn.
bool is_fit_report(const Path& path);

}  // namespace muster::web
