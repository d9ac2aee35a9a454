#pragma once

#include <map>

#include "base/files.hpp"
#include "base/loop.hpp"
#include "staging/job_files.pb.h"

namespace muster {

// Copies TensorBoard's event files into the log as they grow. So they reach the client from every node, by whichever
// way the log does, and no node opens a port.
class EventFiles {
 public:
  EventFiles(Loop& loop, Path folder, std::function<void(const Log&)> wrote);

  // It also does so by itself, every few seconds.
  void send_news();

 private:
  Result<> send_rest_of(const Path& file, uint64_t& sent);

  Loop& loop_;
  Path folder_;
  std::function<void(const Log&)> wrote_;
  std::map<Path, uint64_t> sent_;
  Loop::Watch timer_;
};

}  // namespace muster
