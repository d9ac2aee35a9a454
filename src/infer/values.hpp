#pragma once

#include <variant>

#include "base/error.hpp"
#include "model/tensor.hpp"

// The values in tensors, one at a time.
namespace muster::infer {

using model::Pattern;
using model::Piece;
using model::Shape;
using model::Tensor;
using model::Type;

// No row, and so no request, may be larger as tensors.
constexpr size_t largest_row = size_t{32} << 20;

struct TypeFacts {
  Type type;
  std::string_view name;
  std::string_view tensorflow_name;
  char kind;  // As NumPy has it: f, i, u or b; S for strings.
  size_t size;
};

// Null for a type that Muster does not handle, such as complex numbers.
const TypeFacts* facts_of(Type type);
const TypeFacts* find_type(char kind, size_t size);
std::string type_name(Type type);

using Number = std::variant<int64_t, uint64_t, double>;

// Refuses a number that the tensor's type cannot hold, except that floating point rounds. The shape is left alone.
Result<> append_number(Tensor& tensor, Number number);
Result<Tensor> convert(Tensor tensor, Type type);

// The shortest text that reads back as the same number; NaN, Infinity and -Infinity; true and false.
void write_number(const Tensor& tensor, size_t index, std::string& out);

}  // namespace muster::infer
