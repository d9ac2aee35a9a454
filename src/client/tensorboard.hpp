#pragma once

#include "base/loop.hpp"
#include "base/process.hpp"
#include "job/job.pb.h"

namespace muster {

// The user's own TensorBoard, on this machine's loopback, for as long as this object lives.
class TensorBoard {
 public:
  // Unless the job runs in place, this has it send its event files.
  static Result<std::unique_ptr<TensorBoard>> start(Job& job);
  ~TensorBoard();

  // `noted` is told where it listens, or why it has ended.
  [[nodiscard]] Loop::Watch listen(Loop& loop, std::function<void(std::string)> noted);

  // Keeps the events in a stretch of the job's log. Only the first failure is returned.
  Result<> take(std::string_view frames);

 private:
  TensorBoard() = default;

  std::optional<std::string> hear();

  pid_t process_ = 0;
  Fd output_;
  std::string said_;
  bool is_announced_ = false;
  bool has_failed_ = false;
  Path copies_;
  Loop::Watch hearing_;
};

}  // namespace muster
