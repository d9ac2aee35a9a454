#pragma once

#include "base/environment.hpp"
#include "job/job.pb.h"

namespace muster {

// Changes `variables` as `module load` does for each of the job's modules.
Result<> load_modules(const Job& job, Variables& variables);

}  // namespace muster
