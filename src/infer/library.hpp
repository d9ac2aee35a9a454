#pragma once

#include "bundle/python/environment.hpp"

// TensorFlow's C library, which lies in its wheel.
namespace muster::infer {

// The one that this interpreter would import.
Result<Path> find_library(const Path& interpreter);

// The one in an environment that was narrowed and shipped.
Result<Path> find_shipped_library(const Path& tree);

// Leaves the library and those that it needs, and no Python.
Result<> narrow_to_library(PythonEnvironment& environment);

}  // namespace muster::infer
