#pragma once

#include "engine/engine.hpp"

namespace muster {

extern const Engine ssh_engine;

}  // namespace muster
