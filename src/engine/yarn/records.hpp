#pragma once

#include <string>

#include "base/error.hpp"
#include "engine/yarn/facts.pb.h"
#include "job/job.pb.h"

// Between Muster's terms and YARN's.
namespace muster::yarn {

// Memory is rounded up to whole megabytes.
Resource to_yarn(const Resources& resources);

// "2 cores and 4G"
std::string describe(const Resource& size);

// "host:port"
std::string node_name(const NodeId& node);

// "application_1700000000000_0042", and back.
std::string application_name(const ApplicationId& id);
Result<ApplicationId> parse_application_name(const std::string& name);

Result<Facts> facts_of(const Job& job);

}  // namespace muster::yarn
