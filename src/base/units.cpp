#include "base/units.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "base/text.hpp"

namespace muster {
namespace {

// Far above any real size or time, and far enough below 2^63 for sums and changes of unit.
constexpr double largest_size = 1e18;
constexpr double longest_duration = 1e12;

struct Quantity {
  double amount;
  std::string unit;
};

// Takes one number and its unit off the front of `text`.
std::optional<Quantity> take_quantity(std::string_view& text) {
  constexpr std::string_view numerals = "0123456789.";
  const size_t unit = std::min(text.find_first_not_of(numerals), text.size());
  const size_t end = std::min(text.find_first_of(numerals, unit), text.size());
  const auto amount = parse_number<double>(text.substr(0, unit));
  if (!amount) return std::nullopt;
  Quantity quantity{*amount, to_lower(trim(text.substr(unit, end - unit)))};
  text.remove_prefix(end);
  return quantity;
}

std::optional<double> bytes_in(std::string_view unit) {
  if (unit == "b") return 1;
  const size_t power = std::string_view("kmgt").find(unit.front());
  unit.remove_prefix(1);
  if (power == std::string_view::npos || !(unit.empty() || unit == "b" || unit == "i" || unit == "ib")) return {};
  return std::pow(1024.0, static_cast<double>(power + 1));
}

std::optional<double> milliseconds_in(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, double>, 6> units{
      {{"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"min", 6e4}, {"h", 36e5}, {"d", 864e5}}};
  for (const auto& [name, milliseconds] : units) {
    if (name == unit) return milliseconds;
  }
  return {};
}

}  // namespace

Result<uint64_t> parse_size(std::string_view text) {
  const std::string hint = "Write a number with K, M, G or T, such as 512M or 4G.";
  std::string_view rest = trim(text);
  const auto quantity = take_quantity(rest);
  if (!quantity || !rest.empty()) return fail_usage(fmt("`{}` is not a size", text), hint);
  if (quantity->unit.empty()) return fail_usage(fmt("the size `{}` has no unit", text), hint);
  const auto scale = bytes_in(quantity->unit);
  if (!scale) return fail_usage(fmt("the size `{}` has an unknown unit", text), hint);
  if (quantity->amount * *scale > largest_size) return fail_usage(fmt("the size `{}` is too large", text), hint);
  return std::llround(quantity->amount * *scale);
}

Result<Duration> parse_duration(std::string_view text) {
  const std::string hint = "Write a number with ms, s, m, h or d, such as 90s or 1h30m.";
  std::string_view rest = trim(text);
  double total = 0;
  do {
    const auto quantity = take_quantity(rest);
    if (!quantity) return fail_usage(fmt("`{}` is not a duration", text), hint);
    if (quantity->unit.empty()) return fail_usage(fmt("the duration `{}` has no unit", text), hint);
    const auto scale = milliseconds_in(quantity->unit);
    if (!scale) return fail_usage(fmt("the duration `{}` has an unknown unit", text), hint);
    total += quantity->amount * *scale;
  } while (!rest.empty());
  if (total > longest_duration) return fail_usage(fmt("the duration `{}` is too long", text), hint);
  return Duration(std::llround(total));
}

std::string format_size(uint64_t bytes) {
  constexpr std::string_view units = "BKMGT";
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  const bool whole = amount >= 100 || amount == std::floor(amount);
  return fmt("{:.{}f}{}", amount, whole ? 0 : 1, units[unit]);
}

std::string format_duration(Duration duration) {
  const int64_t milliseconds = duration.count();
  const int64_t seconds = milliseconds / 1000;
  const auto pair = [](int64_t large, char large_unit, int64_t small, char small_unit) {
    return fmt("{}{}", large, large_unit) + (small == 0 ? "" : fmt("{}{}", small, small_unit));
  };
  if (milliseconds < 1000) return fmt("{}ms", milliseconds);
  if (seconds < 60) return fmt("{}s", static_cast<double>(milliseconds - milliseconds % 100) / 1000);
  if (seconds < 3600) return pair(seconds / 60, 'm', seconds % 60, 's');
  if (seconds < 86400) return pair(seconds / 3600, 'h', seconds / 60 % 60, 'm');
  return pair(seconds / 86400, 'd', seconds / 3600 % 24, 'h');
}

Duration unix_time() {
  return std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch());
}

}  // namespace muster
