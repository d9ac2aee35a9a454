#pragma once

#include "base/files.hpp"
#include "job/job.pb.h"

namespace muster {

// What the nodes see just as the client does.
class SharedDisks {
 public:
  SharedDisks() = default;
  // With `network`, all that is on a network file system counts, besides the job's shared folders.
  SharedDisks(const Job& job, bool network);

  // Whether `path` exists, and lies on a shared disk once its links are followed.
  bool holds(const Path& path) const;

 private:
  std::vector<Path> folders_;
  bool network_ = false;
};

}  // namespace muster
