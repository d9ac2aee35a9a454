#pragma once

#include "engine/engine.hpp"

namespace muster {

// `muster coordinator ENGINE`: sees one job through, and returns when it has ended.
Result<> run_coordinator(const Engine& engine);

}  // namespace muster
