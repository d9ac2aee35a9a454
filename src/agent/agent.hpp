#pragma once

#include "engine/engine.hpp"

namespace muster {

// `muster agent ENGINE`: runs one slot's tasks until the engine takes the slot back. `complain` prints why it gave up
// before that. Returns the exit code.
Result<int> run_agent(const Engine& engine, void (*complain)(const Error&));

}  // namespace muster
