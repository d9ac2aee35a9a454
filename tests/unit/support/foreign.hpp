#pragma once

#include <cstring>

#include "base/architecture.hpp"
#include "support/support.hpp"

namespace muster::testing {

inline constexpr Architecture other_architecture =
    architectures[architectures[0].name == own_architecture.name ? 1 : 0];

// The bytes of a program here, with a header that names the other architecture, so that it cannot run.
inline std::string disguised(const Path& program) {
  std::string bytes = must(read_file(program));
  std::memcpy(&bytes[offsetof(Elf64_Ehdr, e_machine)], &other_architecture.machine, sizeof(Elf64_Half));
  return bytes;
}

}  // namespace muster::testing
