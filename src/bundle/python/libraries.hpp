#pragma once

#include "bundle/python/mirror.hpp"
#include "bundle/python/python.pb.h"

namespace muster {

// Adds the shared libraries that the mirror's binaries need, and notes in `launch` what they ask of a node.
Result<> add_libraries(Mirror& mirror, const Path& interpreter, PythonLaunch& launch);

}  // namespace muster
