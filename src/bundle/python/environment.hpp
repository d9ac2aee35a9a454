#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"
#include "bundle/listing.hpp"
#include "bundle/python/python.pb.h"

namespace muster {

// The interpreter that --python names: a venv, a conda prefix, an interpreter's path or its name on PATH.
// Empty means the `python` (or else `python3`) on PATH. Runs nothing, and leaves a venv's link unresolved.
Result<Path> find_interpreter(const std::string& given);

// What a task on this machine needs in `variables` to see that interpreter's environment as if it were activated.
Result<> activate_in_place(const Path& interpreter, Variables& variables);

struct PythonEnvironment {
  Listing listing;  // Mirrors this disk: /a/b is a/b in the tree.
  PythonLaunch launch;
  std::vector<std::string> warnings;
};

// Lists all that the interpreter needs on a node that has no Python.
Result<PythonEnvironment> describe_environment(const Path& interpreter);

// On the node: checks that the built tree can run here, and changes `variables` to activate it. Returns the
// interpreter. `scratch` is an existing private folder that lasts as long as the tasks.
Result<Path> activate_shipped(const PythonLaunch& launch, const Path& tree, const Path& scratch, Variables& variables);

}  // namespace muster
