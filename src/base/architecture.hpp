#pragma once

#include <elf.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace muster {

struct Architecture {
  std::string_view name;  // As `uname -m` prints it.
  uint16_t machine;       // As in an ELF header.
};

// Those that Muster is built for.
inline constexpr auto architectures = std::to_array<Architecture>({{"x86_64", EM_X86_64}, {"aarch64", EM_AARCH64}});

// Null for any other.
constexpr const Architecture* find_architecture(std::string_view name) {
  for (const Architecture& architecture : architectures) {
    if (architecture.name == name) return &architecture;
  }
  return nullptr;
}

#ifdef __aarch64__
inline constexpr Architecture own_architecture = *find_architecture("aarch64");
#else
inline constexpr Architecture own_architecture = *find_architecture("x86_64");
#endif

}  // namespace muster
