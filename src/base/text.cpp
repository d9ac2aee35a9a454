#include "base/text.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/fmt.hpp"

namespace muster {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, replaced}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, separator)) {
    if (const auto trimmed = trim(std::string_view(part)); !trimmed.empty()) parts.emplace_back(trimmed);
  }
  return parts;
}

std::string count_of(size_t count, std::string_view noun) { return fmt("{} {}{}", count, noun, count == 1 ? "" : "s"); }

std::string shell_quote(std::string_view word) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_-+=./:,@%").contains(static_cast<char>(letter));
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string_view("'\\''") : std::string_view(&letter, 1);
  return quoted + "'";
}

std::string suggest(std::string_view given, std::span<const std::string> choices) {
  const auto distance = [&](const std::string& choice) { return edit_distance(to_lower(given), to_lower(choice)); };
  const auto nearest = std::ranges::min_element(choices, {}, distance);
  if (nearest == choices.end()) return {};
  if (distance(*nearest) <= std::min<size_t>(2, given.size() / 2)) return fmt("Did you mean `{}`?", *nearest);
  return fmt("The choices are: {}.", join(choices, ", "));
}

}  // namespace muster
