#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "base/loop.hpp"

namespace muster {

// When each step of a launch began and ended, counted from the command. Steps overlap, and any thread may add one.
class Timings {
 public:
  struct Step {
    std::string name;
    Duration start;
    Duration end;
  };

  Duration now() const { return steady_time() - origin_; }

  // The step ends now.
  void add(std::string name, Duration start) {
    const std::lock_guard lock(mutex_);
    steps_.emplace_back(std::move(name), start, now());
  }

  auto measure(std::string name, const auto& work) {
    const Duration start = now();
    auto result = work();
    add(std::move(name), start);
    return result;
  }

  std::vector<Step> steps() const {
    const std::lock_guard lock(mutex_);
    return steps_;
  }

 private:
  Duration origin_ = steady_time();
  mutable std::mutex mutex_;
  std::vector<Step> steps_;
};

}  // namespace muster
