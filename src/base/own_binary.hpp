#pragma once

#include <string>

#include "base/error.hpp"

namespace muster {

// The running binary, even after an upgrade has replaced its file.
constexpr auto own_binary = "/proc/self/exe";

// In hex. It names a copy of the binary, and is not the file's plain SHA-256.
Result<std::string> own_binary_hash();

}  // namespace muster
