#pragma once

#include <string>
#include <vector>

#include "job/job.pb.h"
#include "job/settings.hpp"

namespace muster {

// TF_CONFIG lists every task, and Linux caps one variable at 128K.
constexpr uint32_t most_tasks = 4096;

// Turns settings into a job, less its id, command and interpreter. `remote` is the engine's. `notes` gets what the
// user should know before it starts.
Result<Job> compose_job(const Settings& settings, bool remote, std::vector<std::string>& notes);

}  // namespace muster
