#pragma once

#include <span>

#include "base/error.hpp"
#include "engine/standby/standby.pb.h"

namespace muster::ssh {

// Spreads the job over its hosts, given what each `reported` of itself, and gives the roles that name no cores the
// largest even share. Unless it has `tasks_per_node`, a host's tasks are one slot.
// The roll has the first host, those with tasks, and the rest too if the job may restart.
Result<standby::Roll> lay_out(Job& job, std::span<const Resources> reported);

// A line for each host, for --dry-run.
std::string describe_layout(const Job& job, const standby::Roll& roll);

}  // namespace muster::ssh
