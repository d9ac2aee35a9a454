#include "engine/slurm/slurm.hpp"

namespace muster {

const Engine slurm_engine{.name = "slurm", .remote = true};

}  // namespace muster
