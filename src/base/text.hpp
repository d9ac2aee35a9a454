#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace muster {

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);

// The trimmed, non-empty parts between separators. With '\n' this takes CRLF and blank lines in its stride.
std::vector<std::string> split(std::string_view text, char separator);

template <class Range>
std::string join(const Range& parts, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& part : parts) text.append(std::exchange(before, separator)).append(part);
  return text;
}

// Nothing unless the whole text is a number that fits.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

inline bool is_url(std::string_view text) { return text.contains("://"); }

// "1 file", "2 files".
std::string count_of(size_t count, std::string_view noun);

// One word for a POSIX shell.
std::string shell_quote(std::string_view word);

// "Did you mean X?" for a near miss, else the list of choices.
std::string suggest(std::string_view given, std::span<const std::string> choices);

}  // namespace muster
