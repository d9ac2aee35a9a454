#pragma once

#include "bundle/python/mirror.hpp"
#include "bundle/python/probe.hpp"
#include "bundle/python/python.pb.h"

// The parts of an environment that installers wrote, as opposed to those that the user edits.
namespace muster {

// Adds a venv's own files or a whole conda prefix. Does nothing for any other folder, or a second time.
Result<> add_prefix_folder(Mirror& mirror, const Path& prefix);

// Adds a folder of installed packages, and their scripts and data outside it.
Result<> add_site_folder(Mirror& mirror, const Path& folder);

// Adds the interpreter, its standard library and its site folders.
Result<> add_installed(Mirror& mirror, const PythonFacts& facts);

// Marks the files outside conda prefixes that name absolute paths, and notes the folders that hold console scripts.
void mark_relocatable(Mirror& mirror, const PythonFacts& facts, PythonLaunch& launch);

}  // namespace muster
