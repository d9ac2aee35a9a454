#pragma once

#include <string>

#include "base/files.hpp"

namespace muster::ssh {

// A `muster` that a host can run.
struct Binary {
  Path path;
  std::string hash;
};

// This one, or else muster-MACHINE in `folder`, which must be of this version. `system` and `machine` are the host's
// `uname -s` and `uname -m`.
Result<Binary> find_binary(const std::string& host, const std::string& system, const std::string& machine,
                           const Path& folder);

// The same, in this binary's folder. Each is read once.
Result<Binary> binary_for(const std::string& host, const std::string& system, const std::string& machine);

}  // namespace muster::ssh
