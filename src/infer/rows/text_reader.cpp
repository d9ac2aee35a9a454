// CSV and JSON lines.
#include <fcntl.h>

#include <ranges>

#include "base/text.hpp"
#include "base/units.hpp"
#include "infer/rows/json_rows.hpp"
#include "infer/rows/reader.hpp"

namespace muster::infer {
namespace {

constexpr size_t text_block = 256 * kibibyte;

// Finds the records of a text file: its lines that are not blank, of which a quoted CSV field may join several.
class TextReader : public Reader {
 public:
  TextReader(Path path, bool has_quotes) : path_(std::move(path)), has_quotes_(has_quotes) {}

  Result<> open() {
    file_ = TRY(open_file(path_, O_RDONLY));
    TRY(fill());
    if (buffer_.starts_with("\xEF\xBB\xBF")) start_ = 3;
    if (buffer_.starts_with("\xFF\xFE") || buffer_.starts_with("\xFE\xFF"))
      return fail("it is UTF-16", "Save it as UTF-8.");
    return {};
  }

  Result<std::optional<Chunk>> next(uint32_t /*most_rows*/) override {
    const auto record = TRY(next_record());
    if (!record) return std::nullopt;
    return Chunk{{path_, Origin::Numbering::line, record->line},
                 piece_or_error(record->fault.empty() ? parse(record->text) : fail(std::string(record->fault)))};
  }

  Result<uint64_t> skip(uint64_t rows) override {
    uint64_t skipped = 0;
    while (skipped < rows && TRY(next_record())) ++skipped;
    return skipped;
  }

  std::optional<uint64_t> rows() const override { return std::nullopt; }

 protected:
  struct Record {
    std::string_view text;  // Until the next is read.
    uint64_t line = 0;
    std::string_view fault;
  };

  virtual Result<Piece> parse(std::string_view record) const = 0;

  Result<std::optional<Record>> next_record() {
    if (repeated_) return std::exchange(repeated_, std::nullopt);
    while (start_ < buffer_.size() || TRY(fill())) {
      const Record record = TRY(take_record());
      if (!record.fault.empty() || !trim(record.text).empty()) return record;
    }
    return std::nullopt;
  }

  std::optional<Record> repeated_;  // To be given again.

 private:
  // False at the end of the file.
  Result<bool> fill() {
    buffer_.erase(0, std::exchange(start_, 0));
    const size_t held = buffer_.size();
    buffer_.resize(held + text_block);
    const size_t count = TRY(read_at(file_.get(), std::span(buffer_).subspan(held), offset_, path_.native()));
    buffer_.resize(held + count);
    offset_ += count;
    return count > 0;
  }

  // The length up to the record's line break. Nothing if it is too long, or ends within quotes.
  Result<std::optional<size_t>> measure(bool with_quotes) {
    enum class Place { field_start, plain, quoted, after_quote } place = Place::field_start;
    size_t length = 0;
    for (; start_ + length < buffer_.size() || (length < largest_row && TRY(fill())); ++length) {
      const char letter = buffer_[start_ + length];
      if (place == Place::quoted) {
        if (letter == '"') place = Place::after_quote;
      } else if (letter == '\n') {
        return length;
      } else if (with_quotes) {
        place = letter == ','                            ? Place::field_start
                : letter == '"' && place != Place::plain ? Place::quoted
                                                         : Place::plain;
      }
    }
    return place == Place::quoted || length >= largest_row ? std::nullopt : std::optional(length);
  }

  Result<Record> take_record() {
    Record record{.line = line_};
    auto length = TRY(measure(has_quotes_));
    // After a fault, reading goes on from the next line.
    if (!length) record.fault = "a quote in it is never closed";
    while (!length && !(length = TRY(measure(false)))) {
      record.fault = "it is over 32M long";
      start_ = buffer_.size();
    }
    record.text = std::string_view(buffer_).substr(start_, *length);
    start_ = std::min(start_ + *length + 1, buffer_.size());
    line_ += 1 + std::ranges::count(record.text, '\n');
    if (record.text.ends_with('\r')) record.text.remove_suffix(1);
    return record;
  }

  Path path_;
  bool has_quotes_;
  Fd file_;
  std::string buffer_;
  size_t start_ = 0;
  uint64_t offset_ = 0;
  uint64_t line_ = 1;
};

class JsonLinesReader final : public TextReader {
 public:
  JsonLinesReader(Path path, const Feed& feed) : TextReader(std::move(path), false), feed_(feed) {}

 private:
  Result<Piece> parse(std::string_view record) const override { return read_json_row(feed_, record); }

  const Feed& feed_;
};

std::vector<std::string> csv_fields(std::string_view record) {
  std::vector<std::string> fields(1);
  bool quoted = false;
  for (size_t at = 0; at < record.size(); ++at) {
    const char letter = record[at];
    if (quoted && letter == '"') {
      quoted = record.substr(at).starts_with("\"\"");
      if (quoted) fields.back() += record[++at];
    } else if (!quoted && letter == '"' && fields.back().empty()) {
      quoted = true;
    } else if (!quoted && letter == ',') {
      fields.emplace_back();
    } else {
      fields.back() += letter;
    }
  }
  return fields;
}

std::optional<Number> number_in_field(std::string_view field) {
  field = trim(field);
  if (field.starts_with('+')) field.remove_prefix(1);
  if (const auto whole = parse_number<int64_t>(field)) return *whole;
  if (const auto large = parse_number<uint64_t>(field)) return *large;
  if (const auto real = parse_number<double>(field)) return *real;
  const std::string word = to_lower(field);
  return word == "true" || word == "false" ? std::optional<Number>(int64_t{word == "true"}) : std::nullopt;
}

class CsvReader final : public TextReader {
 public:
  CsvReader(Path path, const Feed& feed) : TextReader(std::move(path), true), feed_(feed) {}

  // An input takes the column of its name, or NAME_0, NAME_1 and so on. Failing that, the only input takes all.
  Result<> read_header() {
    const auto first = TRY(next_record());
    if (!first) return {};
    std::vector<std::string> names = csv_fields(first->text);
    for (std::string& name : names) name = std::string(trim(name));
    width_ = names.size();
    const auto& inputs = feed_.signature().inputs;
    std::map<std::string, size_t> places;
    for (size_t place = 0; place < names.size(); ++place) places.emplace(names[place], place);
    for (const Port& input : inputs) {
      auto& columns = columns_.emplace_back();
      while (places.contains(fmt("{}_{}", input.name, columns.size()))) {
        columns.push_back(places[fmt("{}_{}", input.name, columns.size())]);
      }
      if (places.contains(input.name)) columns = {places[input.name]};
      if (!columns.empty()) continue;
      if (inputs.size() > 1 || input.type == Type::string) {
        return feed_.refuse(fmt("its first line names no column `{}`, but {}", input.name, first->text.substr(0, 200)));
      }
      columns.append_range(std::views::iota(size_t{0}, width_));
      if (std::ranges::any_of(names, [](const std::string& name) { return number_in_field(name).has_value(); })) {
        repeated_ = first;
      }
    }
    TRY(feed_.take(empty_tensors(0)));
    return {};
  }

 private:
  std::vector<Tensor> empty_tensors(int64_t rows) const {
    std::vector<Tensor> tensors;
    for (const auto& [input, columns] : std::views::zip(feed_.signature().inputs, columns_)) {
      tensors.push_back({feed_.type_for(input), columns.size() == 1 ? Shape{rows} : Shape{rows, std::ssize(columns)}});
    }
    return tensors;
  }

  Result<Piece> parse(std::string_view record) const override {
    const auto fields = csv_fields(record);
    if (fields.size() != width_)
      return fail(fmt("it has {}, and the first line {}", count_of(fields.size(), "field"), width_));
    auto tensors = empty_tensors(1);
    for (const auto& [tensor, columns] : std::views::zip(tensors, columns_)) {
      for (const size_t column : columns) {
        if (tensor.type == Type::string) {
          tensor.strings.push_back(fields[column]);
          continue;
        }
        const auto number = number_in_field(fields[column]);
        const auto added =
            number ? append_number(tensor, *number) : fail(fmt("`{:.40}` is not a number", fields[column]));
        if (!added) return fail(fmt("field {}: {}", column + 1, added.error().message));
      }
    }
    return feed_.take(std::move(tensors));
  }

  const Feed& feed_;
  size_t width_ = 0;
  std::vector<std::vector<size_t>> columns_;  // By input.
};

}  // namespace

OpenedReader open_csv(const Path& path, const Feed& feed) {
  auto reader = std::make_unique<CsvReader>(path, feed);
  TRY(reader->open());
  TRY(reader->read_header());
  return reader;
}

OpenedReader open_json_lines(const Path& path, const Feed& feed) {
  auto reader = std::make_unique<JsonLinesReader>(path, feed);
  TRY(reader->open());
  return reader;
}

}  // namespace muster::infer
