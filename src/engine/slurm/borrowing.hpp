#pragma once

#include "engine/slurm/commands.hpp"
#include "job/job.pb.h"

// A job within the allocation that its client runs in. The coordinator is then a step, like the agents.
namespace muster::slurm {

// Nothing outside an allocation, or if the job asks for a new one.
Result<std::optional<Allocation>> find_current_allocation(const Job& job);

// For a job with its resources. Adds a word on the options that an allocation has no use for.
Result<> check_fit(const Job& job, const Allocation& allocation, Words& warnings);

Words coordinator_step(const Job& job);

// Returns once the coordinator listens.
Result<> start_coordinator_step(const Job& job, std::string_view ticket);

// The ids of the job's steps that still run.
Result<Words> list_steps(const Job& job);

}  // namespace muster::slurm
