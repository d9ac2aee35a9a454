#pragma once

#include <deque>

#include "infer/fleet.hpp"
#include "infer/rows/inputs.hpp"
#include "infer/rows/output.hpp"

namespace muster::infer {

// Streams rows from the inputs through the fleet to the output, in order. It reads only a bounded way ahead of what
// it has written.
class Mapping {
 public:
  using BadRow = std::function<void(const std::string& source, const std::string& reason)>;

  // The inputs must stand where the output ends.
  Mapping(Loop& loop, Fleet& fleet, Inputs& inputs, Output& output, BadRow bad_row);

  bool is_over() const { return fault_ || (is_read_ && origins_.empty()); }
  const std::optional<Error>& fault() const { return fault_; }

 private:
  struct Stretch {
    Origin origin;
    uint32_t rows = 0;
    uint32_t written = 0;
  };

  Result<> read_ahead();
  Result<> write_ready();
  void guard(const Result<>& result);

  Loop& loop_;
  Fleet& fleet_;
  Inputs& inputs_;
  Output& output_;
  BadRow bad_row_;
  std::deque<Stretch> origins_;        // Of the rows that are read and not written.
  std::map<uint64_t, Piece> answers_;  // Those that came before their turn.
  uint64_t read_ = 0;
  uint64_t written_ = 0;
  bool is_read_ = false;
  std::optional<Error> fault_;
  Loop::Watch reading_;
  Loop::Watch saving_;
};

}  // namespace muster::infer
