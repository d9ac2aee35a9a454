#include "web/log_index.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/units.hpp"

namespace muster::web {
namespace {

constexpr size_t kept_searches = 4;
constexpr uint64_t search_block = mebibyte;
constexpr std::string_view copy_name = "the page's copy of the log";

std::string folded(std::string text) {
  for (char& letter : text) letter = static_cast<char>(letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter);
  return text;
}

}  // namespace

Result<> LogIndex::append(const Log& log) {
  const size_t before = size();
  const uint64_t start = start_of(before);
  std::string text;
  for (const Log::Line& line : log.lines()) {
    if (line.kind() == Log::Line::UNFINISHED || size() == most_lines) continue;
    text += line.text();
    entries_.emplace_back(start + text.size(), line.task(), line.kind());
  }
  ::lseek(file_.get(), start, SEEK_SET);
  auto written = write_all(file_.get(), text, copy_name);
  if (!written) entries_.resize(before);
  return written;
}

Result<std::string> LogIndex::text_of(size_t first, size_t end) const {
  std::string text(start_of(end) - start_of(first), '\0');
  TRY(read_at(file_.get(), text, start_of(first), copy_name));
  return text;
}

Result<const LogIndex::Matches*> LogIndex::match(const Filter& filter) {
  if (const auto known = std::ranges::find(matches_, filter, &Matches::filter); known != matches_.end()) {
    matches_.splice(matches_.begin(), matches_, known);
  } else {
    matches_.emplace_front(filter);
    if (matches_.size() > kept_searches) matches_.pop_back();
  }
  Matches& matches = matches_.front();
  const std::string wanted = folded(filter.search);
  for (size_t& line = matches.searched; line < size();) {
    const uint64_t start = start_of(line);
    size_t end = line + 1;
    while (end < size() && entries_[end].end - start <= search_block) ++end;
    const std::string block = wanted.empty() ? "" : folded(TRY(text_of(line, end)));
    for (; line < end; ++line) {
      const Entry& entry = entries_[line];
      if (filter.task && (entry.task != *filter.task || entry.kind == Log::Line::NOTE)) continue;
      if (wanted.empty() ||
          std::string_view(block).substr(start_of(line) - start, entry.end - start_of(line)).contains(wanted)) {
        matches.numbers.push_back(line);
      }
    }
  }
  return &matches;
}

Result<LogIndex::Window> LogIndex::read(const Filter& filter, std::optional<size_t> first, size_t count) {
  const Matches* matches = nullptr;
  if (filter != Filter()) matches = TRY(match(filter));
  Window window{.total = matches != nullptr ? matches->numbers.size() : size()};
  window.first = std::min(first.value_or(window.total - std::min(window.total, count)), window.total);
  for (size_t place = window.first; place < window.total && window.lines.size() < count; ++place) {
    const size_t number = matches != nullptr ? matches->numbers[place] : place;
    std::string text = TRY(text_of(number, number + 1));
    window.lines.emplace_back(number, entries_[number].kind, entries_[number].task, std::move(text));
  }
  return window;
}

}  // namespace muster::web
