#pragma once

#include <string>
#include <vector>

#include "engine/yarn/facts.pb.h"
#include "engine/yarn/options.hpp"

namespace muster::yarn {

// The cluster as the ResourceManager described it just now.
struct Survey {
  Resource maximum;  // For one container.
  int64_t memory_step_mb = 1024;
  Queue root;
  NodesReply nodes;
  LabelsReply labels;
};

struct Placing {
  Territory master;
  Territory workers;
  std::vector<std::string> warnings;
};

// One task to a slot, and one core and 2G to a task, unless the job says otherwise.
void fill_defaults(Job& job);

// Refuses a job that can never start, and warns of one that may not.
Result<Placing> place_job(const Job& job, const Options& options, const Survey& survey);

Resource master_size(const Options& options);

}  // namespace muster::yarn
