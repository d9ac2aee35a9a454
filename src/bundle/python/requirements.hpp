#pragma once

#include <functional>
#include <string>

#include "base/files.hpp"

namespace muster {

// An environment to be made for an architecture that is not this machine's.
struct Requirements {
  Path file;
  std::string architecture;
  Path like;  // An interpreter that runs here, whose version it gets. Empty leaves that to uv.
};

// As opposed to an environment or an interpreter.
bool is_requirements_file(const Path& path);

Result<Path> find_uv();

// The interpreter of a venv in `cache` that has the requirements. If there is none yet it calls `starting`, and has uv
// make one.
Result<Path> resolve_requirements(const Requirements& requirements, const Path& cache,
                                  const std::function<void()>& starting);

}  // namespace muster
