#pragma once

#include "job/settings.hpp"

namespace muster {

struct SettingsFile {
  Settings top;
  std::map<std::string, Settings> clusters;
};

// TOML whose keys are the job's options. Errors name the line.
Result<SettingsFile> parse_settings_file(std::string_view text, const Path& file);

}  // namespace muster
