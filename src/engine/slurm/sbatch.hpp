#pragma once

#include "engine/slurm/request.hpp"

namespace muster::slurm {

// Checks that the controller answers. Returns how long Slurm waits from SIGTERM to SIGKILL.
Result<Duration> meet_controller();

// Asks whether the site would take the request, and returns its warnings. A refusal is wrong usage.
Result<Words> try_request(const Request& request);

// Returns the job's handle.
Result<std::string> submit_request(const Request& request);

}  // namespace muster::slurm
