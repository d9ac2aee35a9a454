#pragma once

#include <functional>
#include <stop_token>

#include "base/error.hpp"
#include "base/units.hpp"

namespace muster {

// Calls `work` for each index in rising order on up to `threads` threads, this one included. `thread` is below
// `threads`, for per-thread buffers. The first error stops the handing out of indexes, and is returned.
Result<> parallel_for(size_t count, unsigned threads,
                      const std::function<Result<>(size_t index, unsigned thread)>& work);

// False if the stop came first.
bool sleep_unless_stopped(Duration duration, const std::stop_token& stop);

}  // namespace muster
