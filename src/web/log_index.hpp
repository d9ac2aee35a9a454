#pragma once

#include <list>
#include <optional>

#include "base/files.hpp"
#include "staging/job_files.pb.h"

namespace muster::web {

// A job's lines, to be read from any place and searched. Their text is on disk, and memory holds 16 bytes for each.
class LogIndex {
 public:
  static constexpr size_t most_lines = 20'000'000;

  struct Filter {
    std::optional<uint32_t> task;
    std::string search;  // ASCII letters match in either case.

    bool operator==(const Filter&) const = default;
  };

  struct Line {
    size_t number = 0;  // In the whole log, from 0.
    Log::Line::Kind kind = Log::Line::OUTPUT;
    uint32_t task = 0;
    std::string text;
  };

  struct Window {
    size_t total = 0;  // That pass the filter.
    size_t first = 0;  // Among those.
    std::vector<Line> lines;
  };

  explicit LogIndex(Fd file) : file_(std::move(file)) {}

  // Unfinished lines are left out, and so are those beyond `most_lines`.
  Result<> append(const Log& log);
  size_t size() const { return entries_.size(); }

  // Without `first`, the last `count`.
  Result<Window> read(const Filter& filter, std::optional<size_t> first, size_t count);

 private:
  struct Entry {
    uint64_t end;
    uint32_t task;
    Log::Line::Kind kind;
  };

  // Kept, so that following a search looks only at what is new.
  struct Matches {
    Filter filter;
    size_t searched = 0;
    std::vector<uint32_t> numbers;
  };

  Result<const Matches*> match(const Filter& filter);
  uint64_t start_of(size_t line) const { return line == 0 ? 0 : entries_[line - 1].end; }
  Result<std::string> text_of(size_t first, size_t end) const;

  Fd file_;
  std::vector<Entry> entries_;
  std::list<Matches> matches_;  // The latest used first.
};

}  // namespace muster::web
