#include <fcntl.h>

#include <bit>

#include "base/text.hpp"
#include "base/units.hpp"
#include "infer/rows/reader.hpp"

namespace muster::infer {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr size_t longest_array_header = 64 * kibibyte;
constexpr size_t array_chunk_bytes = mebibyte;

struct ArrayLayout {
  const TypeFacts* type = nullptr;
  bool is_big_endian = false;
  Shape shape;
  size_t start = 0;
};

// In a Python dict: what follows `key`, between the next `open` and `close`.
std::string_view dict_entry(std::string_view dict, std::string_view key, char open, char close) {
  const size_t found = dict.find(key);
  const size_t start = found == std::string_view::npos ? found : dict.find(open, found + key.size());
  return start == std::string_view::npos ? "" : dict.substr(start + 1, dict.find(close, start + 1) - start - 1);
}

Result<ArrayLayout> read_npy_header(std::string_view head) {
  const size_t before = head.size() > 6 && head[6] == 1 ? 10 : 12;
  if (head.size() < before) return fail("its header is cut short");
  uint32_t length = 0;
  std::memcpy(&length, &head[8], before - 8);
  const std::string_view dict = head.substr(before, length);
  const std::string_view type = dict_entry(dict, "'descr'", '\'', '\'');
  ArrayLayout layout{.is_big_endian = type.starts_with('>'), .start = before + length};
  if (type.size() > 2 && type[1] != 'S' && trim(dict_entry(dict, "'descr'", ':', '\'')).empty()) {
    layout.type = find_type(type[1], parse_number<size_t>(type.substr(2)).value_or(0));
  }
  if (layout.type == nullptr) {
    return fail("it is not an array of plain numbers", "Give text and records as CSV or JSON lines.");
  }
  if (dict_entry(dict, "'fortran_order'", ':', ',').contains("True")) {
    return fail("it is in Fortran order", "Save `numpy.ascontiguousarray(array)`.");
  }
  for (const std::string& size : split(dict_entry(dict, "'shape'", '(', ')'), ',')) {
    layout.shape.push_back(parse_number<int64_t>(size).value_or(-1));
  }
  return layout;
}

Result<ArrayLayout> read_idx_header(std::string_view head) {
  static const std::map<char, Type> types{{8, Type::uint8},  {9, Type::int8},     {11, Type::int16},
                                          {12, Type::int32}, {13, Type::float32}, {14, Type::float64}};
  if (head.starts_with("\x1F\x8B")) return fail("it is compressed", "Unpack it with `gunzip`.");
  if (head.size() < 4 || head[0] != 0 || head[1] != 0 || !types.contains(head[2])) {
    return fail("it is of no kind that Muster reads", "Give JPEG or PNG images, .npy, .csv, .jsonl or IDX files.");
  }
  ArrayLayout layout{facts_of(types.at(head[2])), true, {}, 4 + sizeof(uint32_t) * static_cast<uint8_t>(head[3])};
  if (head.size() < layout.start) return fail("its header is cut short");
  for (size_t at = 4; at < layout.start; at += sizeof(uint32_t)) {
    uint32_t size = 0;
    std::memcpy(&size, &head[at], sizeof size);
    layout.shape.push_back(std::byteswap(size));
  }
  return layout;
}

class ArrayReader final : public Reader {
 public:
  ArrayReader(Path path, const Feed& feed) : path_(std::move(path)), feed_(feed) {}

  Result<> open() {
    file_ = TRY(open_file(path_, O_RDONLY));
    std::string head(longest_array_header, 0);
    head.resize(TRY(read_at(file_.get(), head, 0, path_.native())));
    layout_ = TRY(head.starts_with(npy_magic) ? read_npy_header(head) : read_idx_header(head));
    const Shape& shape = layout_.shape;
    if (shape.empty() || shape.front() < 0) return fail("it has no rows: its shape is " + model::describe(shape));
    row_bytes_ = layout_.type->size;
    for (const int64_t size : std::span(shape).subspan(1)) {
      if (size <= 0 || std::cmp_greater(size, largest_row / row_bytes_)) {
        return fail(fmt("its rows are empty or over 32M: its shape is {}", model::describe(shape)));
      }
      row_bytes_ *= size;
    }
    const uint64_t size = std::filesystem::file_size(path_);
    const uint64_t held = size < layout_.start ? 0 : (size - layout_.start) / row_bytes_;
    if (held < *rows()) return fail(fmt("it is cut short: it holds {} of its {} rows", held, *rows()));
    TRY(feed_.take({empty_rows(0)}));
    return {};
  }

  Result<std::optional<Chunk>> next(uint32_t most_rows) override {
    if (next_ == *rows()) return std::nullopt;
    const size_t fitting = next_ < singly_until_ ? 1 : std::max<size_t>(array_chunk_bytes / row_bytes_, 1);
    const uint32_t count = std::min<uint64_t>({most_rows, fitting, *rows() - next_});
    std::vector tensors{empty_rows(count)};
    std::string& bytes = tensors.front().bytes;
    bytes.resize(count * row_bytes_);
    if (TRY(read_at(file_.get(), bytes, layout_.start + next_ * row_bytes_, path_.native())) < bytes.size()) {
      return fail(fmt("{} became shorter while it was read", path_.native()));
    }
    const size_t width = layout_.type->size;
    for (size_t at = 0; layout_.is_big_endian && width > 1 && at < bytes.size(); at += width) {
      std::reverse(&bytes[at], &bytes[at + width]);
    }
    auto piece = feed_.take(std::move(tensors));
    if (!piece && count > 1) {
      // Some value does not fit the input's type, and only its row is bad.
      singly_until_ = next_ + count;
      return next(1);
    }
    return Chunk{{path_, Origin::Numbering::index, std::exchange(next_, next_ + count)},
                 piece_or_error(std::move(piece))};
  }

  Result<uint64_t> skip(uint64_t count) override {
    count = std::min(count, *rows() - next_);
    next_ += count;
    return count;
  }

  std::optional<uint64_t> rows() const override { return layout_.shape.front(); }

 private:
  Tensor empty_rows(uint32_t count) const {
    Tensor tensor{layout_.type->type, layout_.shape};
    tensor.shape.front() = count;
    return tensor;
  }

  Path path_;
  const Feed& feed_;
  Fd file_;
  ArrayLayout layout_;
  size_t row_bytes_ = 0;
  uint64_t next_ = 0;
  uint64_t singly_until_ = 0;
};

}  // namespace

OpenedReader open_array(const Path& path, const Feed& feed) {
  auto reader = std::make_unique<ArrayReader>(path, feed);
  TRY(reader->open());
  return reader;
}

}  // namespace muster::infer
