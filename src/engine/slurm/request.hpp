#pragma once

#include "engine/slurm/commands.hpp"
#include "job/job.pb.h"

namespace muster::slurm {

// Our own engine option, which Slurm does not get: "new" asks for an allocation even within one.
constexpr auto allocation_option = "allocation";

// What sbatch is given. The script repeats the options, which on the command line stand over any SBATCH_* variables.
struct Request {
  Words options;
  std::string script;
};

// For a job with its staging, resources and facts. `node_per_slot` keeps Slurm from putting two slots on one node.
Result<Request> make_request(const Job& job, bool node_per_slot);

// The cores of the largest slot, which all are given.
uint32_t cpus_per_slot(const Job& job);

// How long before Slurm's time limit the tasks are stopped, so that they and then their files can be saved.
Duration warning_lead(Duration limit, Duration grace);

}  // namespace muster::slurm
