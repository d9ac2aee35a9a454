#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bundle/python/elf.hpp"

namespace muster {

struct FoundLibrary {
  Path path;
  Elf elf;
};

// Finds shared libraries where this machine's loader would, once a binary's own search path has failed.
class SystemLibraries {
 public:
  SystemLibraries(uint16_t machine, std::string_view ld_library_path);

  std::optional<FoundLibrary> find(const std::string& name) const;

  // The N of this machine's glibc 2.N, or zero if it has none.
  uint32_t glibc() const;

 private:
  uint16_t machine_;
  std::vector<std::string> first_folders_;
  std::multimap<std::string, std::string> cached_;
};

// Parts of glibc, which work only with their own loader, and of the GPU driver, which work only with their own kernel
// module.
bool must_be_the_nodes_own(std::string_view library);

}  // namespace muster
