#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"

namespace muster {

using Variables = std::map<std::string, std::string>;

Variables current_variables();

// An empty variable counts as unset.
std::optional<std::string> variable(const char* name);

// An XDG base folder: the variable if it is absolute, else `fallback` under the home folder.
Path xdg_folder(const char* name, std::string_view fallback);

// Looks a program up as a shell would. The result is absolute, with its links unresolved.
std::optional<Path> find_program(std::string_view name, std::string_view search_path);

std::string host_name();
std::string user_name();

// The cores that this process may run on.
unsigned usable_cores();

}  // namespace muster
