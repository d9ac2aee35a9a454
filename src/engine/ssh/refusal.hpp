#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace muster::ssh {

// Why a login failed, from what `ssh` wrote on standard error. `by_hand` is the command by which the user can try it.
// It is `unreachable` unless only the user can mend it.
Error explain_refusal(std::string_view errors, const std::string& host, const std::string& by_hand);

// Whether a server hung up before the login began, as one does that has too many under way (MaxStartups).
bool was_turned_away(std::string_view errors);

// The last few lines, on one.
std::string last_lines(std::string_view errors);

}  // namespace muster::ssh
