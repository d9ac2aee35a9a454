#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "job/job.pb.h"

namespace muster {

// Hosts as people list them: `gpu-1 slots=4 memory=64G, pi[1-3]`. A bare name that is repeated gets a slot each time.
class HostList {
 public:
  struct Entry {
    std::string name;
    Capacity capacity;
    bool is_described = false;
  };

  Result<> add(std::string_view line);

  const std::vector<Entry>& entries() const { return entries_; }
  Capacity capacity_of(std::string_view name) const;

 private:
  Result<> add_entry(const Entry& entry);

  std::vector<Entry> entries_;
  std::map<std::string, size_t> positions_;  // By the name in lower case.
};

}  // namespace muster
