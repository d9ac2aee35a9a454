#pragma once

#include "bundle/python/probe.hpp"

namespace muster {

// What `probe_python` would say, read from the files alone, for an interpreter that cannot run here. It knows venvs,
// conda prefixes and standalone Pythons. It misses the user site, and what the code in a .pth file does.
Result<PythonFacts> read_layout(const Path& interpreter);

}  // namespace muster
