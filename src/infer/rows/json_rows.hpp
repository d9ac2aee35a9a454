#pragma once

#include "infer/feed.hpp"

// Rows as JSON, in TensorFlow Serving's forms. Binary strings are {"b64": "..."}.
namespace muster::infer {

constexpr size_t deepest_json = 32;

// One row: an input's value, or an object with a value for each input. Other keys are passed over.
Result<Piece> read_json_row(const Feed& feed, std::string_view text);

struct Prediction {
  uint32_t feed = 0;
  bool by_rows = false;  // It came as "instances", not as "inputs".
  uint32_t instances = 0;
  bool alone = false;  // It is one row, which is a whole call.
  Piece piece;
};

// The body of a predict request. The first feed is the default.
Result<Prediction> read_prediction(std::span<const Feed> feeds, std::string_view text);

// `outputs` is the answer's tensors, with the rows along the first axis.
Result<std::string> write_prediction(const Prediction& asked, const Signature& signature, std::vector<Tensor> outputs);

// As {"b64": ...} if it is not UTF-8.
void write_json_string(std::string_view text, std::string& out);

// `"name": value` for each output of one row, with commas between.
void write_json_members(std::span<const Port> ports, std::span<const Tensor> tensors, size_t row, std::string& out);

}  // namespace muster::infer
