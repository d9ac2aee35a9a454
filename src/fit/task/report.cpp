#include "fit/task/report.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"

namespace muster::fit {
namespace {

// The plot, in pixels.
constexpr int plot_left = 70;
constexpr int plot_bottom = 420;
constexpr int plot_width = 800;
constexpr int plot_height = 320;
constexpr int tick_count = 4;

struct Scale {
  double seconds;
  double bytes;

  int column(double time) const { return static_cast<int>(time / seconds * plot_width); }
  int row(uint64_t held) const {
    return plot_bottom - static_cast<int>(static_cast<double>(held) / bytes * plot_height);
  }
};

std::string label(int x, int y, std::string_view text, std::string_view style = "") {
  return fmt("<text x='{}' y='{}' {}>{}</text>\n", x, y, style, text);
}

// Each column shows the most that was held during it, so that no peak falls between two.
std::string curve(const Forecast& forecast, const Scale& scale, std::string_view color) {
  std::vector<uint64_t> highest(scale.column(forecast.seconds) + 1);
  for (size_t index = 0; index + 1 < forecast.memory.size(); ++index) {
    const auto [from, bytes] = forecast.memory[index];
    for (int column = scale.column(from); column <= scale.column(forecast.memory[index + 1].seconds); ++column) {
      highest[column] = std::max(highest[column], bytes);
    }
  }
  std::string points;
  for (size_t column = 0; column < highest.size(); ++column) {
    points += fmt("{},{} ", plot_left + column, scale.row(highest[column]));
  }
  return fmt("<polyline fill='none' stroke='{}' stroke-width='2' points='{}'/>\n", color, points);
}

std::string rule(int y, std::string_view style) {
  return fmt("<path d='M{} {}h{}' {}/>\n", plot_left, y, plot_width, style);
}

}  // namespace

std::vector<std::string> summarize(const Problem& problem, const Plan& plan) {
  const Forecast& after = plan.after;
  const std::string peaks = fmt("predicted peak {} before and {} after, within {}", format_size(plan.peak_before),
                                format_size(plan.peak_after), format_size(problem.budget));
  if (after.swapped + after.recomputed == 0) {
    return {peaks, fmt("the step fits {}, so nothing is swapped or recomputed",
                       plan.peak_after == plan.peak_before ? "as it is" : "in another order")};
  }
  const double slowdown = plan.before.seconds > 0 ? after.seconds / plan.before.seconds - 1 : 0;
  return {peaks,
          fmt("swaps {} ({}) and recomputes {} ({}); predicted slowdown {:.0f}%", count_of(after.swapped, "tensor"),
              format_size(after.swapped_bytes), count_of(after.recomputed, "operation"),
              format_size(after.recomputed_bytes), std::max(0.0, 100 * slowdown))};
}

std::string draw_report(const Problem& problem, const Plan& plan) {
  const Scale scale{std::max({plan.before.seconds, plan.after.seconds, 1e-6}),
                    std::max(1.0, 1.1 * static_cast<double>(plan.before.peak))};
  std::string picture =
      "<svg xmlns='http://www.w3.org/2000/svg' width='920' height='460' font-family='sans-serif' font-size='14'>\n"
      "<title>Memory over one step</title>\n<rect width='100%' height='100%' fill='white'/>\n";
  int line = 4;
  for (const std::string& text : summarize(problem, plan)) picture += label(plot_left, line += 20, text);
  picture += label(plot_left, 80, "before", "fill='dimgray'") + label(plot_left + 70, 80, "after", "fill='royalblue'");
  for (int tick = 0; tick <= tick_count; ++tick) {
    const auto bytes = static_cast<uint64_t>(scale.bytes * tick / tick_count);
    picture += rule(scale.row(bytes), "stroke='gainsboro'");
    picture += label(plot_left - 8, scale.row(bytes) + 5, format_size(bytes), "text-anchor='end'");
    picture += label(plot_left + plot_width * tick / tick_count, plot_bottom + 22,
                     fmt("{:.0f} ms", 1000 * scale.seconds * tick / tick_count), "text-anchor='middle'");
  }
  if (static_cast<double>(problem.budget) <= scale.bytes) {
    picture += rule(scale.row(problem.budget), "stroke='firebrick' stroke-dasharray='6'");
    picture += label(plot_left + 130, 80, "budget", "fill='firebrick'");
  }
  return picture + curve(plan.before, scale, "dimgray") + curve(plan.after, scale, "royalblue") + "</svg>\n";
}

}  // namespace muster::fit
