#pragma once

#include "client/draft.hpp"
#include "client/job_json.hpp"
#include "client/record.pb.h"
#include "client/timings.hpp"

// Jobs as text for people.
namespace muster {

// The phase, with what it waits for.
std::string describe_state(const Status& status);

std::string describe_command(const Job& job);

std::string describe_job(const Record& record, const Status& status);
std::string describe_draft(const Draft& draft);
std::string describe_timings(const Timings& timings);

}  // namespace muster
