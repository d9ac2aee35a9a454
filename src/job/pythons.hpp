#pragma once

#include <map>
#include <optional>
#include <string>

#include "job/job.pb.h"
#include "job/settings.hpp"

// A job has a Python for each architecture among its nodes. Those unlike the client's are called foreign.
namespace muster {

// What the `python` settings come to. Each text is what followed "ARCHITECTURE=", if that was there.
struct PythonChoices {
  std::optional<Setting> own;
  std::map<std::string, Setting> foreign;
};

Result<PythonChoices> choose_pythons(const Settings& settings);

// For an engine that knows its hosts. Refuses one for which the job has no Python, though it has for the others.
Result<> add_architecture(Job& job, const std::string& host, const std::string& architecture);

bool has_nodes_of(const Job& job, std::string_view architecture);

}  // namespace muster
