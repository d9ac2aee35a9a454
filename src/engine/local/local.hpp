#pragma once

#include "base/process.hpp"
#include "engine/engine.hpp"

// This machine: the coordinator is a detached process, and each slot is a child of it.
namespace muster {

extern const Engine local_engine;

std::unique_ptr<Launcher> make_local_launcher();
Result<std::unique_ptr<Pool>> make_local_pool(const Job& job, const Arrival& arrival);

// Starts `muster ROLE local` as `command` says, with the ticket on its input.
Result<pid_t> spawn_local(std::string role, std::string_view ticket, Command command);

}  // namespace muster
