#pragma once

#include <span>

#include "base/error.hpp"
#include "coordinator/protocol.pb.h"

namespace muster {

// A task's failure, and what it means.
struct Finding {
  uint32_t task = 0;
  int exit_code = 0;
  Cause cause;              // Its message follows the task's name: "exited with code 3".
  bool follows_on = false;  // It looks like the effect of a peer's failure.
  bool may_pass = true;     // A restart could help.
};

// Picks the failure that set off the others, from the exits in the order they arrived. Nothing if all ended well or
// were merely stopped.
std::optional<Finding> find_root_cause(std::span<const TaskExit> exits);

Cause cause_from(const Error& error);

}  // namespace muster
