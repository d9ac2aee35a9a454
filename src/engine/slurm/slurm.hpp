#pragma once

#include "engine/engine.hpp"

// The coordinator is a batch script, or a step of the allocation that the client runs in. Each agent is a step.
namespace muster {

extern const Engine slurm_engine;

namespace slurm {

std::unique_ptr<Launcher> make_launcher();
Result<std::unique_ptr<Pool>> make_pool(const Job& job, const Arrival& arrival);

}  // namespace slurm
}  // namespace muster
