#include "base/parallel.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace muster {

Result<> parallel_for(size_t count, unsigned threads, const std::function<Result<>(size_t, unsigned)>& work) {
  std::atomic<size_t> next = 0;
  std::once_flag first_error;
  Result<> outcome;
  const auto drain = [&](unsigned thread) {
    for (size_t index = next++; index < count; index = next++) {
      if (auto done = work(index, thread); !done) {
        next = count;
        std::call_once(first_error, [&] { outcome = std::move(done); });
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (unsigned thread = 1; thread < std::min<size_t>(threads, count); ++thread) helpers.emplace_back(drain, thread);
    drain(0);
  }
  return outcome;
}

bool sleep_unless_stopped(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace muster
