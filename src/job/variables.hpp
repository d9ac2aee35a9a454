#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"
#include "job/settings.hpp"

namespace muster {

// Lines of NAME=VALUE, as dotenv tools write them: comments, `export` and quotes are understood; `$` is plain text.
Result<Variables> parse_env_file(std::string_view text, const Path& file);

// What the job adds to a task's variables. A job that `travels` also takes the frameworks' tuning variables from
// `ours`, and `notes` names the services' variables that stay behind.
Result<Variables> choose_variables(const Settings& settings, const Variables& ours, bool travels,
                                   std::vector<std::string>& notes);

}  // namespace muster
