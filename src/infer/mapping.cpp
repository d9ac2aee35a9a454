#include "infer/mapping.hpp"

namespace muster::infer {
namespace {

// Room for a few of the largest batches on each device, and for the others to go on while one is late.
constexpr size_t window_for_each = 16 * mebibyte;
constexpr size_t least_window = 32 * mebibyte;
constexpr size_t largest_window = 512 * mebibyte;
constexpr size_t row_overhead = 512;     // A row's share of the containers, if it was read alone.
constexpr uint64_t rows_at_first = 256;  // Until an answer shows how large answers are.
constexpr Duration reading_stint(5);     // Then the devices get their turn on the loop.
constexpr Duration checkpoint_period = std::chrono::seconds(2);

}  // namespace

Mapping::Mapping(Loop& loop, Fleet& fleet, Inputs& inputs, Output& output, BadRow bad_row)
    : loop_(loop),
      fleet_(fleet),
      inputs_(inputs),
      output_(output),
      bad_row_(std::move(bad_row)),
      saving_(loop.every(checkpoint_period, [this] { guard(fault_ ? Result<>() : output_.checkpoint()); })) {
  fleet.answered = [this](uint64_t first, Piece piece) {
    answers_.emplace(first, std::move(piece));
    if (!fault_) guard(write_ready().and_then([this] { return read_ahead(); }));
  };
  guard(read_ahead());
}

void Mapping::guard(const Result<>& result) {
  if (!result && !fault_) fault_ = result.error();
}

Result<> Mapping::read_ahead() {
  const size_t window = std::min(least_window + window_for_each * fleet_.devices().size(), largest_window);
  const size_t answer = fleet_.answer_row_bytes();
  const uint64_t most_ahead = answer == 0 ? rows_at_first : std::max<size_t>(window / 2 / (answer + row_overhead), 1);
  const Duration start = steady_time();
  while (!is_read_ && read_ - written_ < most_ahead && fleet_.held_bytes() < window / 2) {
    if (steady_time() > start + reading_stint) {
      reading_ = loop_.after({}, [this] { guard(read_ahead()); });
      break;
    }
    auto chunk = TRY(inputs_.next(most_ahead - (read_ - written_)));
    is_read_ = !chunk;
    if (is_read_) break;
    read_ += chunk->piece.rows;
    origins_.push_back({std::move(chunk->origin), chunk->piece.rows});
    fleet_.submit(std::move(chunk->piece));
  }
  return {};
}

Result<> Mapping::write_ready() {
  while (auto answer = answers_.extract(written_)) {
    const Piece& piece = answer.mapped();
    for (uint32_t done = 0; done < piece.rows;) {
      Stretch& stretch = origins_.front();
      const uint32_t rows = std::min(piece.rows - done, stretch.rows - stretch.written);
      const std::string error = TRY(output_.write(stretch.origin, stretch.written, model::slice(piece, done, rows)));
      for (uint32_t row = 0; !error.empty() && row < rows; ++row) {
        bad_row_(stretch.origin.name(stretch.written + row), error);
      }
      done += rows;
      stretch.written += rows;
      if (stretch.written == stretch.rows) origins_.pop_front();
    }
    written_ += piece.rows;
  }
  return {};
}

}  // namespace muster::infer
