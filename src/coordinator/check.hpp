#pragma once

#include <optional>
#include <string>

#include "base/error.hpp"

namespace muster {

// One thing that `muster doctor` looked at: what it found, or what is wrong.
struct Check {
  std::string subject;
  Result<std::string> outcome;

  // As one line of a task's output, and back.
  std::string line() const;
  static std::optional<Check> parse(std::string_view line);
};

}  // namespace muster
