#pragma once

#include <array>

#include "infer/fleet.hpp"

namespace muster::infer {

class Metrics {
 public:
  void count_response(int status) { ++responses_[status]; }
  void count_prediction(Seconds took);

  // In Prometheus's text format.
  std::string text(const Fleet& fleet, size_t waiting) const;

 private:
  static constexpr std::array bounds{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0};

  std::map<int, uint64_t> responses_;
  std::array<uint64_t, bounds.size()> within_{};
  uint64_t predictions_ = 0;
  Seconds total_time_ = 0;
};

}  // namespace muster::infer
