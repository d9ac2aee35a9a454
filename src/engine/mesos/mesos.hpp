#pragma once

#include "engine/engine.hpp"

// Each job is a framework, whose scheduler is the coordinator on the submitting host. Each slot is a command task.
namespace muster {

extern const Engine mesos_engine;

namespace mesos {

std::unique_ptr<Launcher> make_launcher();
Result<std::unique_ptr<Pool>> make_pool(const Job& job, const Arrival& arrival);

}  // namespace mesos
}  // namespace muster
