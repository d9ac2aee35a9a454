#include "agent/line_splitter.hpp"

#include <utility>

namespace muster {

void LineSplitter::feed(std::string_view bytes, const Take& take) {
  for (const char byte : bytes) {
    if (byte == '\n') {
      take(std::exchange(line_, {}));
      rewound_ = changed_ = false;
    } else if (byte == '\r') {
      rewound_ = true;
    } else if (byte == '\b') {
      if (!line_.empty()) line_.pop_back();
    } else {
      if (std::exchange(rewound_, false)) line_.clear();
      if (line_.size() == longest_line) take(std::exchange(line_, {}));
      line_ += byte;
      changed_ = true;
    }
  }
}

void LineSplitter::finish(const Take& take) {
  if (!line_.empty()) feed("\n", take);
}

std::optional<std::string> LineSplitter::unfinished() {
  return std::exchange(changed_, false) ? std::optional(line_) : std::nullopt;
}

}  // namespace muster
