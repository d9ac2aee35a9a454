#pragma once

#include "bundle/python/environment.hpp"
#include "bundle/python/mirror.hpp"
#include "bundle/python/probe.hpp"

namespace muster {

// Adds what the interpreter imports from outside its environment: editable installs and PYTHONPATH. What lies in
// `working_folder` (a real path, or empty) is only noted in `environment`. Without a mirror, nothing is listed.
Result<> add_sources(Mirror* mirror, const PythonFacts& facts, const Path& working_folder,
                     PythonEnvironment& environment);

}  // namespace muster
