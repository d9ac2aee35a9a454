#pragma once

#include <string>
#include <string_view>

#include "engine/engine.hpp"
#include "hadoop/yarn.pb.h"

// YARN's exit statuses and diagnostics, in words that a user can act on.
namespace muster::yarn {

// The message starts with `subject`, and ends with what the process last wrote to its standard error.
Error explain_exit(std::string_view subject, int32_t status, std::string_view diagnostics);

Whereabouts read_report(const Report& report);

}  // namespace muster::yarn
