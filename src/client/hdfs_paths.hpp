#pragma once

#include "engine/engine.hpp"

namespace muster {

// Finds and checks the hdfs:// paths of a job that the launcher has prepared.
Result<> settle_hdfs_paths(Job& job, Launcher& launcher, const Launcher::Plan& plan);

}  // namespace muster
