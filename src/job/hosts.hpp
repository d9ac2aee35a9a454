#pragma once

#include "job/job.pb.h"
#include "job/settings.hpp"

namespace muster {

// Fills in the job's hosts and their capacities.
Result<> set_hosts(const Settings& settings, Job& job);

}  // namespace muster
