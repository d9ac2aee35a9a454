#include "base/real_path.hpp"

namespace muster {

Result<Path> real_path(const Path& path) {
  std::error_code error;
  Path real = std::filesystem::canonical(path, error);
  if (error) return fail_errno("find", path.native(), error.value());
  return real;
}

}  // namespace muster
