#pragma once

#include "engine/engine.hpp"

namespace muster {

extern const Engine mesos_engine;

}  // namespace muster
