#pragma once

#include "engine/engine.hpp"

// This machine: the coordinator is a detached process, and each slot is a child of it.
namespace muster {

extern const Engine local_engine;

std::unique_ptr<Launcher> make_local_launcher();
Result<std::unique_ptr<Pool>> make_local_pool(const Job& job, const Arrival& arrival);

}  // namespace muster
