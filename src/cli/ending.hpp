#pragma once

#include "client/follower.hpp"

namespace muster {

// Fetches the results of a job that has ended, and says where they went.
Result<> bring_home(Follower& follower, const Path& folder);

// Likewise, unless they are home already. False, after saying why, if that failed.
bool bring_home_once(Follower& follower);

// Says how the job ended, and returns its exit code.
int report_ending(const Record& record, bool results_are_home = true);

}  // namespace muster
