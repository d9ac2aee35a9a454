#pragma once

#include "engine/engine.hpp"

namespace muster {

extern const Engine spark_engine;

}  // namespace muster
