#include "infer/rows/output.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cmath>
#include <ranges>

#include "base/stored_format.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "infer/rows/json_rows.hpp"

namespace muster::infer {
namespace {

constexpr StoredFormat progress_format{"map-progress", 1};
constexpr size_t npy_header_size = 512;  // Fixed, as it is written last.
constexpr size_t flush_size = mebibyte;

}  // namespace

void write_csv_text(std::string_view text, std::string& out) {
  const std::string_view start = trim(text).substr(0, 1);
  const bool is_formula =
      text.starts_with('\t') || text.starts_with('\r') || (!start.empty() && std::string_view("=+-@").contains(start));
  // Some spreadsheets split at semicolons or tabs.
  const bool needs_quotes = text.empty() || text.find_first_of(",\"\r\n;\t") != std::string_view::npos;
  if (needs_quotes) out += '"';
  if (is_formula) out += '\'';
  for (const char letter : text) out.append(letter == '"' ? 2 : 1, letter);
  if (needs_quotes) out += '"';
}

Result<Output> Output::open(const Path& path, std::vector<Port> ports, std::string_view stamp) {
  Output output;
  output.path_ = path;
  output.ports_ = std::move(ports);
  const std::string extension = to_lower(path.extension().native());
  if (extension == ".jsonl" || extension == ".ndjson") {
    output.format_ = Format::json_lines;
  } else if (extension == ".npy") {
    output.format_ = Format::npy;
  } else if (extension != ".csv") {
    return fail_usage(fmt("cannot tell the format of {}", path.native()), "End its name in .csv, .jsonl or .npy.");
  }
  if (output.format_ == Format::npy && (output.ports_.size() > 1 || output.ports_.front().type == Type::string)) {
    std::vector<std::string> given(output.ports_.size());
    std::ranges::transform(output.ports_, given.begin(), &Port::describe);
    return fail_usage("a .npy file holds one output of numbers, and the model gives " + join(given, ", "),
                      "Choose one with --select NAME, or write .csv or .jsonl.");
  }
  if (std::filesystem::exists(path) && !is_file(path)) return fail_usage(fmt("{} is not a file", path.native()));
  const auto taken = output.take_over(stamp);
  if (!taken) return fail_usage(fmt("cannot write {}: {}", path.native(), taken.error().message), taken.error().hint);
  return output;
}

Path Output::hidden(std::string_view ending) const {
  return path_.parent_path() / fmt(".{}.{}", path_.filename().native(), ending);
}

Result<> Output::take_over(std::string_view stamp) {
  file_ = TRY(open_file(hidden("part"), O_RDWR | O_CREAT | O_NOFOLLOW, 0666));
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return fail("another `muster map` is writing it", "Wait for that, or choose another --output.");
  }
  const auto stored = read_file(hidden("progress")).and_then([](const std::string& data) {
    return progress_format.decode<Progress>(data, "the progress");
  });
  if (stored && stored->stamp() == stamp && std::cmp_less_equal(stored->bytes(), ::lseek(file_.get(), 0, SEEK_END))) {
    progress_ = *stored;
  } else {
    TRY(remove_tree(hidden("progress")));
    progress_.set_stamp(std::string(stamp));
    if (format_ == Format::npy) unwritten_.resize(npy_header_size);
  }
  if (::ftruncate(file_.get(), progress_.bytes()) != 0) return fail_errno("write", hidden("part").native());
  return {};
}

// A table and an array need all rows to be like the first.
std::string Output::check_shapes(const Piece& piece) {
  for (size_t index = 0; format_ != Format::json_lines && index < piece.tensors.size(); ++index) {
    const Shape row = piece.tensors[index].row_shape();
    if (std::cmp_equal(index, progress_.columns_size()))
      progress_.add_columns()->mutable_shape()->Add(row.begin(), row.end());
    const auto& first = progress_.columns(index).shape();
    if (std::ranges::equal(row, first)) continue;
    return fmt("`{}` has the shape {}, and had {} before; only .jsonl holds shapes that vary", ports_[index].name,
               model::describe(row), model::describe(Shape(first.begin(), first.end())));
  }
  return {};
}

Result<std::string> Output::write(const Origin& origin, uint64_t offset, const Piece& piece) {
  const bool is_first = progress_.columns().empty();
  std::string error = piece.error.empty() ? check_shapes(piece) : piece.error;
  if (!error.empty()) {
    progress_.set_bad_rows(bad_rows() + piece.rows);
    if (format_ == Format::npy && !is_first) TRY(write_fillers(piece.rows));
  } else if (format_ == Format::npy) {
    if (is_first) TRY(write_fillers(rows()));
    unwritten_ += TRY(convert(piece.tensors.front(), npy_type())).bytes;
  } else {
    if (is_first && format_ == Format::csv) write_csv_header();
    for (size_t row = 0; row < piece.rows; ++row) write_row(origin.name(offset + row), piece, row);
  }
  progress_.set_rows(rows() + piece.rows);
  if (unwritten_.size() >= flush_size) TRY(flush());
  return error;
}

void Output::write_csv_header() {
  unwritten_ += "source";
  for (const auto& [port, column] : std::views::zip(ports_, progress_.columns())) {
    const int64_t count = model::elements_in({column.shape().begin(), column.shape().end()});
    for (int64_t index = 0; index < count; ++index) {
      write_csv_text(count == 1 ? port.name : fmt("{}_{}", port.name, index), unwritten_ += ',');
    }
  }
  unwritten_ += '\n';
}

void Output::write_row(const std::string& source, const Piece& piece, size_t row) {
  if (format_ == Format::json_lines) {
    const bool is_taken = std::ranges::contains(ports_, "source", &Port::name);
    write_json_string(source, unwritten_ += is_taken ? R"({"_source":)" : R"({"source":)");
    write_json_members(ports_, piece.tensors, row, unwritten_ += ',');
    unwritten_ += "}\n";
    return;
  }
  write_csv_text(source, unwritten_);
  for (const Tensor& tensor : piece.tensors) {
    const size_t count = model::elements_in(tensor.shape) / piece.rows;
    for (size_t index = row * count; index < (row + 1) * count; ++index) {
      unwritten_ += ',';
      tensor.type == Type::string ? write_csv_text(tensor.strings[index], unwritten_)
                                  : write_number(tensor, index, unwritten_);
    }
  }
  unwritten_ += '\n';
}

// An array names no sources, so a bad row keeps its place.
Result<> Output::write_fillers(uint64_t rows) {
  Tensor one{npy_type()};
  TRY(append_number(one, facts_of(one.type)->kind == 'f' ? std::nan("") : 0.0));
  const auto& shape = progress_.columns(0).shape();
  for (uint64_t left = rows * model::elements_in({shape.begin(), shape.end()}); left > 0; --left) {
    unwritten_ += one.bytes;
    if (unwritten_.size() >= flush_size) TRY(flush());
  }
  return {};
}

// NumPy has no bfloat16.
Type Output::npy_type() const { return ports_.front().type == Type::bfloat16 ? Type::float32 : ports_.front().type; }

std::string Output::npy_header() const {
  std::string shape = fmt("{},", rows());
  for (const auto& column : progress_.columns()) {
    for (const int64_t size : column.shape()) shape += fmt("{},", size);
  }
  const TypeFacts& type = *facts_of(npy_type());
  constexpr size_t length = npy_header_size - 10;
  std::string header{"\x93NUMPY\x01\x00", 8};
  header += {static_cast<char>(length % 256), static_cast<char>(length / 256)};
  header += fmt("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({})}}", type.kind, type.size, shape);
  header.resize(npy_header_size - 1, ' ');
  return header + '\n';
}

Result<> Output::flush() {
  // A flush that failed may have written a part.
  ::lseek(file_.get(), progress_.bytes(), SEEK_SET);
  TRY(write_all(file_.get(), unwritten_, path_.native()));
  progress_.set_bytes(progress_.bytes() + unwritten_.size());
  unwritten_.clear();
  return {};
}

Result<> Output::checkpoint() {
  if (rows() == 0) return {};
  TRY(flush());
  if (::fdatasync(file_.get()) != 0) return fail_errno("write", path_.native());
  return publish_file(hidden("progress"), progress_format.encode(progress_));
}

void Output::discard() {
  for (const auto* ending : {"progress", "part"}) ::unlink(hidden(ending).c_str());
}

Result<Path> Output::publish() {
  if (format_ == Format::csv && progress_.columns().empty()) write_csv_header();
  TRY(flush());
  if (format_ == Format::npy) {
    ::lseek(file_.get(), 0, SEEK_SET);
    TRY(write_all(file_.get(), npy_header(), path_.native()));
  }
  Path name = path_;
  if (bad_rows() > 0 && is_file(path_)) name.replace_extension(".partial" + path_.extension().native());
  if (::fdatasync(file_.get()) != 0 || ::rename(hidden("part").c_str(), name.c_str()) != 0) {
    return fail_errno("write", name.native());
  }
  ::unlink(hidden("progress").c_str());
  return name;
}

}  // namespace muster::infer
