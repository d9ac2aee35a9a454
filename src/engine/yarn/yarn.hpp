#pragma once

#include "engine/engine.hpp"

namespace muster {

// The coordinator is the ApplicationMaster, each slot is a container, and staging is in HDFS.
extern const Engine yarn_engine;

}  // namespace muster
