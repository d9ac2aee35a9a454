#pragma once

#include <atomic>
#include <functional>

#include "base/files.hpp"
#include "staging/job_files.pb.h"

namespace muster {

// A log on local disk, so that a writer never waits for a slow reader. It is gone when its process is.
// One thread may append while others read.
class Spool {
 public:
  // Takes a file from `unnamed_file`.
  explicit Spool(Fd file) : file_(std::move(file)) {}

  static Result<Fd> unnamed_file(const Path& folder);

  Result<> append(const Log& log);
  Result<> append_frames(std::string_view frames);

  // Whole frames from `offset`, about a megabyte at most.
  Result<LogStretch> read(uint64_t offset) const;

  uint64_t size() const { return size_; }

 private:
  Fd file_;
  std::atomic<uint64_t> size_ = 0;
};

void for_each_frame(std::string_view frames, const std::function<void(const Log&)>& take);
void for_each_line(std::string_view frames, const std::function<void(const Log::Line&)>& take);

}  // namespace muster
