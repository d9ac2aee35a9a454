#include "infer/values.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

namespace muster::infer {
namespace {

constexpr auto known_types = std::to_array<TypeFacts>({
    {Type::float32, "float32", "DT_FLOAT", 'f', 4},
    {Type::float64, "float64", "DT_DOUBLE", 'f', 8},
    {Type::float16, "float16", "DT_HALF", 'f', 2},
    {Type::bfloat16, "bfloat16", "DT_BFLOAT16", 'f', 2},
    {Type::int8, "int8", "DT_INT8", 'i', 1},
    {Type::int16, "int16", "DT_INT16", 'i', 2},
    {Type::int32, "int32", "DT_INT32", 'i', 4},
    {Type::int64, "int64", "DT_INT64", 'i', 8},
    {Type::uint8, "uint8", "DT_UINT8", 'u', 1},
    {Type::uint16, "uint16", "DT_UINT16", 'u', 2},
    {Type::uint32, "uint32", "DT_UINT32", 'u', 4},
    {Type::uint64, "uint64", "DT_UINT64", 'u', 8},
    {Type::boolean, "bool", "DT_BOOL", 'b', 1},
    {Type::string, "string", "DT_STRING", 'S', 0},
});

// Calls `work` with a zero of the C++ type. A bool is a byte.
auto with_type(Type type, const auto& work) {
  switch (type) {
    case Type::float32:
      return work(float{});
    case Type::float64:
      return work(double{});
    case Type::float16:
      return work(_Float16{});
    case Type::bfloat16:
      return work(__bf16{});
    case Type::int8:
      return work(int8_t{});
    case Type::int16:
      return work(int16_t{});
    case Type::int32:
      return work(int32_t{});
    case Type::int64:
      return work(int64_t{});
    case Type::uint16:
      return work(uint16_t{});
    case Type::uint32:
      return work(uint32_t{});
    case Type::uint64:
      return work(uint64_t{});
    default:
      return work(uint8_t{});
  }
}

Number number_at(const Tensor& tensor, size_t index) {
  return with_type(tensor.type, [&]<class Value>(Value value) -> Number {
    std::memcpy(&value, &tensor.bytes[index * sizeof value], sizeof value);
    if constexpr (!std::is_integral_v<Value>) {
      return static_cast<double>(value);
    } else {
      return std::conditional_t<std::is_signed_v<Value>, int64_t, uint64_t>{value};
    }
  });
}

template <class Value, class Given>
bool can_hold(Given given) {
  if constexpr (!std::is_integral_v<Value>) {
    return true;
  } else if constexpr (std::is_integral_v<Given>) {
    return std::in_range<Value>(given);
  } else {
    using Limits = std::numeric_limits<Value>;
    return given == std::trunc(given) && given >= static_cast<double>(Limits::min()) &&
           given < std::ldexp(1.0, Limits::digits);
  }
}

void write_digits(auto value, std::string& out) {
  std::array<char, 32> text;
  out.append(text.data(), std::to_chars(text.begin(), text.end(), value).ptr);
}

}  // namespace

const TypeFacts* facts_of(Type type) {
  const auto* found = std::ranges::find(known_types, type, &TypeFacts::type);
  return found == known_types.end() ? nullptr : found;
}

const TypeFacts* find_type(char kind, size_t size) {
  const auto is_it = [&](const TypeFacts& facts) { return facts.kind == kind && facts.size == size; };
  const auto* found = std::ranges::find_if(known_types, is_it);
  return found == known_types.end() ? nullptr : found;
}

std::string type_name(Type type) {
  const TypeFacts* facts = facts_of(type);
  return facts != nullptr ? std::string(facts->name) : fmt("TensorFlow's type {}", std::to_underlying(type));
}

Result<> append_number(Tensor& tensor, Number number) {
  const auto append = [&](auto given) {
    if (tensor.type == Type::string || (tensor.type == Type::boolean && given != 0 && given != 1)) return false;
    return with_type(tensor.type, [&]<class Value>(Value value) {
      if (!can_hold<Value>(given)) return false;
      value = static_cast<Value>(given);
      tensor.bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
      return true;
    });
  };
  if (std::visit(append, number)) return {};
  std::string text;
  std::visit([&](auto given) { write_digits(given, text); }, number);
  return fail(fmt("{} is no {}", text, type_name(tensor.type)));
}

Result<Tensor> convert(Tensor tensor, Type type) {
  if (tensor.type == type) return tensor;
  Tensor result{type, tensor.shape};
  const size_t count = model::elements_in(tensor.shape);
  result.bytes.reserve(count * facts_of(type)->size);
  for (size_t index = 0; index < count; ++index) TRY(append_number(result, number_at(tensor, index)));
  return result;
}

void write_number(const Tensor& tensor, size_t index, std::string& out) {
  const Number number = number_at(tensor, index);
  const double* real = std::get_if<double>(&number);
  if (tensor.type == Type::boolean) {
    out += tensor.bytes[index] != 0 ? "true" : "false";
  } else if (real == nullptr) {
    std::visit([&](auto whole) { write_digits(whole, out); }, number);
  } else if (!std::isfinite(*real)) {
    out += std::isnan(*real) ? "NaN" : *real > 0 ? "Infinity" : "-Infinity";
  } else {
    const size_t start = out.size();
    tensor.type == Type::float64 ? write_digits(*real, out) : write_digits(static_cast<float>(*real), out);
    // Readers tell the type from this.
    if (out.find_first_of(".e", start) == std::string::npos) out += ".0";
  }
}

}  // namespace muster::infer
