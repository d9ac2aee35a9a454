#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

// What the client and the model worker both do with tensors.
namespace muster::model {

// TensorFlow's numbers.
enum class Type : int32_t {
  none = 0,
  float32 = 1,
  float64 = 2,
  int32 = 3,
  uint8 = 4,
  int16 = 5,
  int8 = 6,
  string = 7,
  int64 = 9,
  boolean = 10,
  bfloat16 = 14,
  uint16 = 17,
  float16 = 19,
  uint32 = 22,
  uint64 = 23,
};

using Shape = std::vector<int64_t>;

// A shape to be met, in which -1 is any size. Nothing if even the rank is open.
using Pattern = std::optional<Shape>;

inline int64_t elements_in(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

inline Shape with_rows(int64_t rows, Shape row) {
  row.insert(row.begin(), rows);
  return row;
}

inline std::string describe(const Pattern& pattern) {
  if (!pattern) return "[...]";
  std::string text;
  for (const int64_t size : *pattern) text += (text.empty() ? "" : ", ") + (size < 0 ? "?" : std::to_string(size));
  return "[" + text + "]";
}

inline bool matches(const Shape& shape, const Pattern& pattern) {
  const auto agree = [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; };
  return !pattern || std::ranges::equal(shape, *pattern, agree);
}

// The shape under which the same values meet `pattern`. Axes of size 1 come and go, and a flat row may be folded or a
// folded one flattened. Other axes stay as they are: [3, 8, 8] is not [8, 8, 3].
inline std::optional<Shape> conform(const Shape& shape, const Pattern& pattern) {
  if (matches(shape, pattern)) return shape;
  Shape sizes = shape;
  std::erase(sizes, 1);
  const auto is_long = [](int64_t size) { return size != 1; };
  const auto axes = static_cast<size_t>(std::ranges::count_if(*pattern, is_long));
  if (std::ranges::count(*pattern, -1) == 0 && std::min(sizes.size(), axes) <= 1) {
    return elements_in(shape) == elements_in(*pattern) ? pattern : std::nullopt;
  }
  if (sizes.size() > axes) return std::nullopt;
  sizes.insert(sizes.begin(), axes - sizes.size(), 1);
  Shape result = *pattern;
  auto next = sizes.begin();
  for (int64_t& size : result) size = is_long(size) ? *next++ : 1;
  return matches(result, pattern) ? std::optional(result) : std::nullopt;
}

struct Tensor {
  Type type = Type::none;
  Shape shape;
  std::string bytes;  // Numbers, in this machine's order, the last axis fastest.
  std::vector<std::string> strings;

  auto fields(this auto& self) { return std::tie(self.type, self.shape, self.bytes, self.strings); }

  Shape row_shape() const { return {shape.begin() + 1, shape.end()}; }

  size_t size() const {
    const auto add = [](size_t sum, const std::string& text) { return sum + sizeof(uint32_t) + text.size(); };
    return std::accumulate(strings.begin(), strings.end(), bytes.size(), add);
  }

  // Takes on some rows of a tensor with rows like its own.
  void append(const Tensor& other, size_t first, size_t rows) {
    const size_t row_bytes = other.bytes.size() / other.shape.front();
    const size_t row_strings = other.strings.size() / other.shape.front();
    bytes.append(other.bytes, first * row_bytes, rows * row_bytes);
    const auto start = other.strings.begin() + first * row_strings;
    strings.insert(strings.end(), start, start + rows * row_strings);
    shape.front() += rows;
  }
};

// Where rows enter the graph that prepares them.
enum class Entry : uint8_t { none, image, bytes, floats };

// Rows that are alike: all with tensors of the same types and shapes, or all bad for the same reason.
struct Piece {
  uint32_t rows = 0;
  std::vector<Tensor> tensors;  // The first axis of each counts the rows.
  std::string error;
  uint32_t call = 0;  // The signature that they are for.
  Entry entry = Entry::none;
  bool alone = false;  // Each row is a whole call to the model, not a part of a batch.

  auto fields(this auto& self) {
    return std::tie(self.rows, self.tensors, self.error, self.call, self.entry, self.alone);
  }

  size_t size() const {
    const auto add = [](size_t sum, const Tensor& tensor) { return sum + tensor.size(); };
    return std::accumulate(tensors.begin(), tensors.end(), error.size(), add);
  }

  bool is_like(const Piece& other) const {
    const auto alike = [](const Tensor& one, const Tensor& two) {
      return one.type == two.type &&
             std::equal(one.shape.begin() + 1, one.shape.end(), two.shape.begin() + 1, two.shape.end());
    };
    return std::tie(error, call, entry, alone) == std::tie(other.error, other.call, other.entry, other.alone) &&
           std::ranges::equal(tensors, other.tensors, alike);
  }
};

// Adds some rows of `piece` to `pieces`, as part of the last if they are like it.
inline void append_rows(std::vector<Piece>& pieces, const Piece& piece, uint32_t first, uint32_t rows) {
  if (pieces.empty() || !pieces.back().is_like(piece)) {
    pieces.push_back({.error = piece.error, .call = piece.call, .entry = piece.entry, .alone = piece.alone});
    for (const Tensor& tensor : piece.tensors) {
      pieces.back().tensors.push_back({tensor.type, with_rows(0, tensor.row_shape())});
    }
  }
  Piece& last = pieces.back();
  for (size_t index = 0; index < piece.tensors.size(); ++index) {
    last.tensors[index].append(piece.tensors[index], first, rows);
  }
  last.rows += rows;
}

inline void append_piece(std::vector<Piece>& pieces, Piece piece) {
  if (!pieces.empty() && pieces.back().is_like(piece)) return append_rows(pieces, piece, 0, piece.rows);
  pieces.push_back(std::move(piece));
}

inline Piece slice(const Piece& piece, uint32_t first, uint32_t rows) {
  std::vector<Piece> pieces;
  append_rows(pieces, piece, first, rows);
  return std::move(pieces.front());
}

}  // namespace muster::model
