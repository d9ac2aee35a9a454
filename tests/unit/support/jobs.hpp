#pragma once

#include <initializer_list>

#include "job/compose.hpp"
#include "support/support.hpp"

namespace muster::testing {

using Flags = std::initializer_list<std::pair<std::string, std::string>>;

inline Settings settings_of(Flags flags, const Path& folder = std::filesystem::current_path()) {
  Settings settings;
  for (const auto& [name, text] : flags) settings.add(name, {text, "--" + name, folder});
  return settings;
}

inline Result<Job> try_job(Flags flags) {
  std::vector<std::string> notes;
  return compose_job(settings_of(flags), false, notes);
}

// As an engine would leave it.
inline Job job_of(Flags flags) {
  Job job = must(try_job(flags));
  job.set_id("abc234");
  job.set_tasks_per_node(std::max(job.tasks_per_node(), 1U));
  for (Role& role : *job.mutable_roles()) role.mutable_resources()->set_cpus(std::max(role.resources().cpus(), 1U));
  return job;
}

}  // namespace muster::testing
