#pragma once

#include "bundle/python/probe.hpp"
#include "bundle/python/python.pb.h"

namespace muster {

// Notes the instructions that installed packages are known to need. ELF headers do not tell.
void note_processor_features(const PythonFacts& facts, PythonLaunch& launch);

// On the node.
Result<> check_processor(const PythonLaunch& launch);

}  // namespace muster
