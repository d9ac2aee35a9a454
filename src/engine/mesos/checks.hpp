#pragma once

#include "engine/mesos/facts.pb.h"
#include "engine/mesos/replies.hpp"

// Mesos has no queue to refuse a request: one that nothing can meet would wait for ever.
namespace muster::mesos {

void fill_in_defaults(Job& job);

Result<> check_role(const std::string& role, const std::vector<std::string>& allowed);

// Refuses a gang that these agents could not hold even if idle, and sets `uses_gpu_agents`. A job that asks for no
// GPUs keeps off the agents that have some, unless it names them or would not fit without them.
Result<> check_fit(const Job& job, std::vector<Agent> agents, Facts& facts);

}  // namespace muster::mesos
