#pragma once

#include "base/files.hpp"

namespace muster {

// The absolute path with every link resolved. A missing file or a dangling link is `absent`.
Result<Path> real_path(const Path& path);

}  // namespace muster
