#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace muster {

// What the dynamic loader reads in a program or a shared library.
struct Elf {
  uint16_t machine = 0;
  std::string loader;
  std::vector<std::string> needed;
  std::string library_path;                                      // DT_RUNPATH, or else DT_RPATH.
  bool has_runpath = false;                                      // Without it, the program's DT_RPATH is searched too.
  std::map<std::string, std::set<std::string>> needed_versions;  // By library.
  std::set<std::string> defined_versions;

  // The N of the newest glibc 2.N that it needs, or zero.
  uint32_t needed_glibc() const;
};

// Reads a few pages, however large the file. Nothing unless it is 64-bit, little-endian ELF that can be loaded.
std::optional<Elf> read_elf(const Path& path);

// The largest N among versions named GLIBC_2.N, or zero.
uint32_t newest_glibc(const std::set<std::string>& versions);

std::string machine_name(uint16_t machine);

}  // namespace muster
