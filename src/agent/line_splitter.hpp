#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace muster {

// Cuts a task's output into lines as a terminal would show them: what follows a carriage return replaces the line, so
// a progress bar leaves only its last state.
class LineSplitter {
 public:
  static constexpr size_t longest_line = 64 * 1024;  // A longer one is passed on in pieces.

  using Take = std::function<void(std::string line)>;

  void feed(std::string_view bytes, const Take& take);
  void finish(const Take& take);

  // The line so far, if it has changed since the last call.
  std::optional<std::string> unfinished();

 private:
  std::string line_;
  bool rewound_ = false;
  bool changed_ = false;
};

}  // namespace muster
