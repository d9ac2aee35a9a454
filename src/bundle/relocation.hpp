#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"

namespace muster {

// Absolute paths on the client, which a tree mirrors below its root.
class Prefixes {
 public:
  explicit Prefixes(const std::vector<std::string>& paths);

  size_t longest() const;

  // Whether `path` is one of them, or lies below one.
  bool start(std::string_view path) const;

  // A quick test, which also says yes to a prefix that is only part of another path.
  bool occur_in(std::string_view data) const;

  // Where paths that start with one begin, in rising order. /a/env is found in neither /a/env2 nor /x/a/env.
  std::vector<size_t> find_in(std::string_view data) const;

 private:
  std::vector<std::string> paths_;
};

// Puts `root` in front of each prefix.
struct Relocation {
  Prefixes prefixes;
  std::string root;

  // Copies a file of any size, and returns the copy's size. In a binary file, which is one with a NUL, nothing may
  // move: a string is relocated only if it can grow into the NULs after it.
  Result<uint64_t> copy(const Path& original, int out, std::string_view out_name) const;
};

}  // namespace muster
