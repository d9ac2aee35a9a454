#pragma once

#include "infer/rows/progress.pb.h"
#include "infer/rows/reader.hpp"

namespace muster::infer {

// Text that a spreadsheet would take for a formula gets an apostrophe before it.
void write_csv_text(std::string_view text, std::string& out);

// A file of results. It grows under a hidden name beside its own, and goes on from there if `stamp` is the same.
class Output {
 public:
  static Result<Output> open(const Path& path, std::vector<Port> ports, std::string_view stamp);

  uint64_t rows() const { return progress_.rows(); }
  uint64_t bad_rows() const { return progress_.bad_rows(); }

  // Rows come in order, and start at `offset` in their origin. Returns why they are bad, if they are.
  Result<std::string> write(const Origin& origin, uint64_t offset, const Piece& piece);

  // Makes what is written durable, so that another run can go on from it.
  Result<> checkpoint();
  void discard();

  // Gives the file its name. With bad rows, it takes another in place of replacing a file.
  Result<Path> publish();

 private:
  enum class Format { csv, json_lines, npy };

  Result<> take_over(std::string_view stamp);
  std::string check_shapes(const Piece& piece);
  void write_csv_header();
  void write_row(const std::string& source, const Piece& piece, size_t row);
  Result<> write_fillers(uint64_t rows);
  Type npy_type() const;
  std::string npy_header() const;
  Result<> flush();
  Path hidden(std::string_view ending) const;

  Path path_;
  Format format_ = Format::csv;
  std::vector<Port> ports_;
  Fd file_;
  Progress progress_;
  std::string unwritten_;
};

}  // namespace muster::infer
