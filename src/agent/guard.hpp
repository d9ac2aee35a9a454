#pragma once

#include <functional>

#include "base/files.hpp"

namespace muster {

// Runs `work` in a child, and returns its exit code once no descendant and no `scratch` is left.
//
// Either of the two processes cleans up if the other is killed. An engine signals this one's process group, which the
// child has left, and the child then gets SIGHUP. Call it before any thread starts.
Result<int> run_guarded(const Path& scratch, bool outlives_sigterm, const std::function<int()>& work);

// For the child: ends all below it, removes `scratch` and exits.
[[noreturn]] void leave_nothing(const Path& scratch, int code);

}  // namespace muster
