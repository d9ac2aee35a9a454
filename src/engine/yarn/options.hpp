#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/units.hpp"
#include "hadoop/security.pb.h"
#include "job/job.pb.h"

namespace muster::yarn {

// A job's --engine-option values, with --queue and --account folded in.
struct Options {
  std::string queue = "default";
  bool queue_must_exist = false;            // Otherwise the scheduler may create it, or choose another.
  std::optional<std::string> label;         // Unset for the queue's default, empty for the nodes that have none.
  std::optional<std::string> master_label;  // Unset to go where the workers do.
  uint64_t master_memory = 512 * mebibyte;
  std::optional<int32_t> priority;
  std::string name;
  std::vector<std::string> tags;
  hadoop::KerberosLogin login;
  std::optional<Path> authorities;
  std::vector<std::string> file_systems;  // The hdfs:// URLs of others that the tasks need tokens for.
};

Result<Options> parse_options(const Job& job);

}  // namespace muster::yarn
