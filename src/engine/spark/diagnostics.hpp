#pragma once

#include <optional>

#include "base/socket.hpp"

namespace muster::spark {

struct StageFailure {
  Error reason;
  // Set if one task was lost to something that may pass. Otherwise the job must end.
  std::optional<uint32_t> lost_task;
};

// From Spark's account of a failed stage, with tabs for its line breaks. `server` is where the binary is served.
StageFailure explain_stage(std::string_view account, const Address& server);

// The line of a driver's log that best says why it ended. It may be empty.
std::string find_complaint(std::string_view log);

}  // namespace muster::spark
