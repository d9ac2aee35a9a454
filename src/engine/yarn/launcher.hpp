#pragma once

#include "engine/engine.hpp"

namespace muster::yarn {

// `submit` must be called on the launcher that prepared the job.
std::unique_ptr<Launcher> make_launcher();

}  // namespace muster::yarn
