#pragma once

#include "engine/engine.hpp"

namespace muster {

extern const Engine slurm_engine;

}  // namespace muster
