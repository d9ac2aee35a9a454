#pragma once

#include "base/error.hpp"
#include "engine/ssh/facts.pb.h"

namespace muster::ssh {

// The facts that the engine options give: all but the roll.
Result<Facts> read_options(const Job& job);

// Those of a prepared job.
Facts facts_of(const Job& job);

// What `ssh` is to be given for a host as the user named it. `ssh` itself knows no HOST:PORT.
Result<std::string> destination_of(const std::string& host);

}  // namespace muster::ssh
