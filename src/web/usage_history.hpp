#pragma once

#include <map>
#include <optional>
#include <vector>

#include "staging/job_files.pb.h"

namespace muster::web {

// What a job's tasks have used over time.
class UsageHistory {
 public:
  static constexpr size_t most_points = 240;

  struct Point {
    int64_t at_ms = 0;
    double cpu_percent = 0;
    uint64_t memory = 0;
    std::optional<double> gpu_busy_percent;
    std::optional<uint64_t> gpu_memory;
  };

  void add(const Log::Usage& usage);

  const Point* latest(uint32_t task) const;

  // Of one task, or else the sum of all, with the mean of how busy their GPUs were. Each point has every task's last
  // reading by then, and the highest memory since the point before.
  std::vector<Point> series(std::optional<uint32_t> task) const;

 private:
  std::map<uint32_t, std::vector<Point>> readings_;
};

}  // namespace muster::web
