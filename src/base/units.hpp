#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace muster {

using Duration = std::chrono::milliseconds;

constexpr uint64_t kibibyte = 1024;
constexpr uint64_t mebibyte = 1024 * kibibyte;
constexpr uint64_t gibibyte = 1024 * mebibyte;

// "512M", "1.5G", "2GiB", in any letter case. The unit is required, and each step is 1024.
Result<uint64_t> parse_size(std::string_view text);

// "500ms", "90s", "1h30m", "2d". The unit is required.
Result<Duration> parse_duration(std::string_view text);

std::string format_size(uint64_t bytes);
std::string format_duration(Duration duration);

// The wall clock, since the Unix epoch.
Duration unix_time();

}  // namespace muster
