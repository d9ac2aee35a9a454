#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"

namespace muster {

// What an interpreter says of itself. The paths are absolute, and may hold links.
struct PythonFacts {
  struct Mapped {
    std::string package;
    Path source;  // Without the extension, for a module.
  };

  Path executable;
  Path base_executable;
  Path home;  // From pyvenv.cfg.
  Path prefix;
  Path base_prefix;
  Path stdlib;
  Path user_base;  // Empty unless the user's site folder is in use.
  std::string cache_tag;
  std::vector<Path> sites;
  std::vector<Path> search_path;
  std::vector<Mapped> mapped;
};

// Starts it once, as a script would start, so that Python itself interprets pyvenv.cfg, .pth files and its variables.
Result<PythonFacts> probe_python(const Path& interpreter);

}  // namespace muster
