#pragma once

#include "coordinator/spool.hpp"
#include "staging/job_files.hpp"

namespace muster {

// Copies a growing log to staging. The last stretch is rewritten until it is full, which keeps the files few.
class Archivist {
 public:
  Archivist(const Spool& spool, JobFiles files) : spool_(spool), files_(std::move(files)) {}

  // Safe beside the spool's writer, from one thread at a time.
  Result<> catch_up();

 private:
  const Spool& spool_;
  JobFiles files_;
  uint64_t open_stretch_ = 0;
  uint64_t archived_ = 0;
};

// For a job that the engine has started again: puts its log so far in the empty `spool`, and returns how it stood.
Result<Status> recall(const JobFiles& files, uint32_t earlier_runs, Spool& spool);

}  // namespace muster
