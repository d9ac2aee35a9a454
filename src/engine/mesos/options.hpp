#pragma once

#include "base/environment.hpp"
#include "engine/mesos/facts.pb.h"
#include "job/job.pb.h"

namespace muster::mesos {

// From --engine-option and --queue, over MESOS_MASTER and MESOS_CREDENTIAL in `variables`.
Result<Facts> parse_options(const Job& job, const Variables& variables);

Result<Facts> facts_of(const Job& prepared);

}  // namespace muster::mesos
