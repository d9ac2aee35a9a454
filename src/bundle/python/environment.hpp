#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "bundle/listing.hpp"
#include "bundle/python/python.pb.h"

namespace muster {

// The interpreter that --python names: a venv, a conda prefix, an interpreter's path or its name on PATH.
// Empty means the `python` (or else `python3`) on PATH. Runs nothing, and leaves a venv's link unresolved.
Result<Path> find_interpreter(const std::string& given);

// As `uname -m` would print it. A script, such as pyenv's shim, counts as this machine's.
std::string architecture_of(const Path& interpreter);

// What a task on this machine needs in `variables` to see that interpreter's environment as if it were activated.
Result<> activate_in_place(const Path& interpreter, Variables& variables);

struct PythonEnvironment {
  Listing listing;  // Mirrors this disk: /a/b is a/b in the tree.
  PythonLaunch launch;
  std::vector<std::string> warnings;

  // Code in the working folder that the environment imports, built extensions included. Git may ignore some of it, so
  // pass these to `snapshot_working_folder` as required.
  std::vector<std::string> required;
};

// Lists all that the interpreter needs on a node that has no Python. Editable installs and PYTHONPATH entries that lie
// in `working_folder` are left to its snapshot, so that an edit to them does not make a new environment.
// An interpreter for another architecture is never run.
Result<PythonEnvironment> describe_environment(const Path& interpreter, const Path& working_folder = {});

struct SharedEnvironment {
  Path unshared;                  // Something that it needs and the nodes do not see. If so, it has to be shipped.
  PythonEnvironment environment;  // With nothing listed.
};

// Like `describe_environment`, for one that is to be used where it lies.
Result<SharedEnvironment> describe_shared_environment(const Path& interpreter, const Path& working_folder,
                                                      const std::function<bool(const Path&)>& is_shared);

// On the node, after `activate_in_place`: the client's PYTHONPATH.
void activate_shared_sources(const PythonLaunch& launch, Variables& variables);

// On the node: checks that the built tree can run here, and changes `variables` to activate it. Returns the
// interpreter. `scratch` is an existing private folder that lasts as long as the tasks. Bytecode that the tree lacks is
// kept in `bytecode_cache` (default: in `scratch`), which jobs may share and anything may empty at any time.
Result<Path> activate_shipped(const PythonLaunch& launch, const Path& tree, const Path& scratch, Variables& variables,
                              const Path& bytecode_cache = {});

// After either kind of activation: lets a task import what was left to its working folder.
void activate_working_folder(const PythonLaunch& launch, const Path& working_folder, Variables& variables);

// Puts a `sitecustomize` first on PYTHONPATH that lets a bare `jax.distributed.initialize()` find its gang, and then
// runs the user's own. `activate_shipped` calls it; calling it again only restores PYTHONPATH.
Result<> write_startup_shim(const Path& scratch, Variables& variables);

}  // namespace muster
