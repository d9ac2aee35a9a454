#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"

namespace muster {

// Runs `script` in bash, with `arguments` as "$@", and gives `variables` the values that it leaves. If it exits the
// shell instead, the error says how, and then all that it wrote: "exited with code 1: no such module".
Result<> source_in_bash(std::string_view script, const std::vector<std::string>& arguments, Variables& variables);

}  // namespace muster
