#pragma once

#include <memory>

#include "infer/feed.hpp"

namespace muster::infer {

// Where some rows came from.
struct Origin {
  enum class Numbering { none, line, index };

  std::string file;
  Numbering numbering = Numbering::none;
  uint64_t first = 0;

  std::string name(uint64_t row) const;  // "cat.jpg", "table.csv:3", "digits.npy[2]"
};

// Rows that follow one another in a file. Bad ones are a piece with an error.
struct Chunk {
  Origin origin;
  Piece piece;
};

// One file's rows. An error means that the rest of the file cannot be read.
class Reader {
 public:
  virtual ~Reader() = default;

  // Nothing at the end.
  virtual Result<std::optional<Chunk>> next(uint32_t most_rows) = 0;
  // Returns how many there were to skip.
  virtual Result<uint64_t> skip(uint64_t rows) = 0;
  // If that is known without reading them.
  virtual std::optional<uint64_t> rows() const = 0;
};

using OpenedReader = Result<std::unique_ptr<Reader>>;

// These check what they can against the signature. The feed must outlive the reader.
OpenedReader open_array(const Path& path, const Feed& feed);  // NumPy's or IDX.
OpenedReader open_csv(const Path& path, const Feed& feed);
OpenedReader open_json_lines(const Path& path, const Feed& feed);

inline Piece piece_or_error(Result<Piece> piece, uint32_t rows = 1) {
  return piece ? *std::move(piece) : Piece{.rows = rows, .error = std::move(piece.error().message)};
}

}  // namespace muster::infer
