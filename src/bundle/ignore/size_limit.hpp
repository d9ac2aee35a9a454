#pragma once

#include <map>
#include <string>

#include "base/units.hpp"
#include "bundle/listing.hpp"

namespace muster {

// Counts a folder of code as it is walked, so that one that is really a home folder or a data set is refused early.
class SizeLimit {
 public:
  static constexpr uint64_t max_bytes = 2 * gibibyte;
  static constexpr uint64_t max_files = 100'000;

  explicit SizeLimit(const Path& folder) : folder_(folder / "") {}

  void count(const Item& item);

  // Too many bytes do not end the walk: it is quick, and may yet find larger items to name.
  bool should_stop() const { return total_.files > max_files; }

  // Names the largest items at the top of the folder. The error has no hint.
  Result<> check() const;

 private:
  struct Size {
    uint64_t bytes = 0;
    uint64_t files = 0;
  };

  std::string folder_;
  Size total_;
  std::map<std::string, Size> by_top_;
};

}  // namespace muster
