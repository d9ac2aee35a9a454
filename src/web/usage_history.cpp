#include "web/usage_history.hpp"

#include <algorithm>
#include <limits>

namespace muster::web {
namespace {

using Point = UsageHistory::Point;

constexpr size_t most_readings = 4 * UsageHistory::most_points;  // For each task.
constexpr int64_t shortest_step_ms = 1000;

// Halves them, and keeps the peaks of memory.
void thin_out(std::vector<Point>& points) {
  for (size_t kept = 0; kept < points.size() / 2; ++kept) {
    const Point earlier = points[2 * kept];
    Point& merged = points[kept] = points[2 * kept + 1];
    merged.cpu_percent = (merged.cpu_percent + earlier.cpu_percent) / 2;
    merged.memory = std::max(merged.memory, earlier.memory);
    merged.gpu_memory = std::max(merged.gpu_memory, earlier.gpu_memory);
  }
  points.resize(points.size() / 2);
}

}  // namespace

void UsageHistory::add(const Log::Usage& usage) {
  std::vector<Point>& points = readings_[usage.task()];
  if (points.size() == most_readings) thin_out(points);
  // A node's clock may be set back, and a restarted task may be on another node.
  const int64_t at_ms = std::max(usage.at_ms(), points.empty() ? 0 : points.back().at_ms);
  Point& point = points.emplace_back(at_ms, usage.cpu_percent(), usage.memory());
  if (usage.has_gpu_busy_percent()) point.gpu_busy_percent = usage.gpu_busy_percent();
  if (usage.has_gpu_memory()) point.gpu_memory = usage.gpu_memory();
}

const Point* UsageHistory::latest(uint32_t task) const {
  const auto found = readings_.find(task);
  return found == readings_.end() ? nullptr : &found->second.back();
}

std::vector<Point> UsageHistory::series(std::optional<uint32_t> task) const {
  std::vector<const std::vector<Point>*> chosen;
  int64_t first = std::numeric_limits<int64_t>::max();
  int64_t last = 0;
  for (const auto& [number, points] : readings_) {
    if (task && number != *task) continue;
    chosen.push_back(&points);
    first = std::min(first, points.front().at_ms);
    last = std::max(last, points.back().at_ms);
  }
  if (chosen.empty()) return {};
  const int64_t step = std::max<int64_t>(shortest_step_ms, (last - first) / (most_points - 1) + 1);
  std::vector<Point> sums((last - first) / step + 1);
  std::vector<int> gpu_users(sums.size());
  for (const std::vector<Point>* points : chosen) {
    // Tasks report in turns, so one has ended only once it has missed two.
    const int64_t gap = points->size() < 2 ? step : points->back().at_ms - points->end()[-2].at_ms;
    auto unread = points->begin();
    for (size_t place = 0; place < sums.size(); ++place) {
      Point& sum = sums[place];
      sum.at_ms = last - step * static_cast<int64_t>(sums.size() - 1 - place);
      const auto end = std::ranges::upper_bound(*points, sum.at_ms, {}, &Point::at_ms);
      const auto start = std::exchange(unread, end);
      if (end == points->begin() || sum.at_ms > points->back().at_ms + std::max(2 * gap, step)) continue;
      const Point& reading = end[-1];
      sum.cpu_percent += reading.cpu_percent;
      sum.memory += std::ranges::max_element(std::min(start, end - 1), end, {}, &Point::memory)->memory;
      if (reading.gpu_memory) sum.gpu_memory = sum.gpu_memory.value_or(0) + *reading.gpu_memory;
      if (!reading.gpu_busy_percent) continue;
      const double mean = sum.gpu_busy_percent.value_or(0);
      sum.gpu_busy_percent = mean + (*reading.gpu_busy_percent - mean) / ++gpu_users[place];
    }
  }
  return sums;
}

}  // namespace muster::web
