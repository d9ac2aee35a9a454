#pragma once

#include <span>
#include <string_view>

#include "bundle/listing.hpp"

namespace muster {

// A listed file, open for reading. Someone may be changing it.
class SourceFile {
 public:
  static Result<SourceFile> open(const Item& item);

  // Returns less than asked only at the end of the file.
  Result<std::string_view> read(uint64_t offset, std::span<char> buffer) const;

  Result<FileStat> stat() const;

 private:
  SourceFile(Fd fd, std::string_view source) : fd_(std::move(fd)), source_(source) {}

  Fd fd_;
  std::string_view source_;
};

// Whether two looks at a file show no write between them.
bool is_unchanged(const FileStat& before, const FileStat& after);

Failure changed_while_read(std::string_view source);

}  // namespace muster
