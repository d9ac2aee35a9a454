#pragma once

#include "infer/tensorflow.pb.h"
#include "infer/values.hpp"
#include "model/protocol.hpp"

namespace muster::infer {

// Writes the graph that prepares rows. Each method adds a node and returns its name.
class GraphBuilder {
 public:
  using Name = std::string;

  std::string scope = "decode";

  Name add(std::string_view operation, const std::vector<Name>& inputs, Type type = Type::float32) {
    tf::Node& node = *graph_.add_nodes();
    node.set_name(fmt("prepare/{}/{}_{}", scope, operation, graph_.nodes_size()));
    node.set_operation(std::string(operation));
    node.mutable_inputs()->Assign(inputs.begin(), inputs.end());
    if (type != Type::none) set_type("T", type);
    return node.name();
  }

  template <class Value>
  Name constant(const std::vector<Value>& values, bool is_scalar = false) {
    const Type type = std::is_integral_v<Value> ? Type::int32 : Type::float32;
    Name name = add("Const", {}, Type::none);
    set_type("dtype", type);
    tf::Constant& tensor = *attribute("value").mutable_tensor();
    tensor.set_type(std::to_underlying(type));
    if (!is_scalar) tensor.mutable_shape()->add_axes()->set_size(values.size());
    tensor.set_content(values.data(), values.size() * sizeof(Value));
    return name;
  }

  Name integers(const std::vector<int32_t>& values) { return constant(values); }
  Name scalar(auto value) { return constant(std::vector{value}, true); }

  Name cast(const Name& input, Type from, Type to) {
    Name name = add("Cast", {input}, Type::none);
    set_type("SrcT", from);
    set_type("DstT", to);
    return name;
  }

  Name reduce(std::string_view operation, const Name& input, const std::vector<int32_t>& axes) {
    Name name = add(operation, {input, integers(axes)});
    attribute("keep_dims").set_flag(true);
    return name;
  }

  Name slice(const Name& input, const Name& begin, const Name& size, Type type) {
    Name name = add("Slice", {input, begin, size}, type);
    set_type("Index", Type::int32);
    return name;
  }

  // Some of an image's four sizes: rows, height, width and channels.
  Name sizes(const Name& images, int32_t first, int32_t count) {
    return slice(add("Shape", {images}), integers({first}), integers({count}), Type::int32);
  }

  Name resize(const Name& images, const Name& sides, std::string_view method = "ResizeBilinear") {
    Name name = add(method, {images, sides});
    attribute("half_pixel_centers").set_flag(true);
    return name;
  }

  // The height and width at which the longer of an image's sides is `longest`.
  Name sides_for(const Name& images, const Name& longest) {
    const Name sides = sizes(images, 1, 2);
    const Name longer = add("Max", {sides, scalar(0)}, Type::int32);
    const Name scaled = add("FloorDiv", {add("Mul", {sides, longest}, Type::int32), longer}, Type::int32);
    return add("Maximum", {scaled, scalar(1)}, Type::int32);
  }

  Name pool(std::string_view operation, const Name& images, std::array<int64_t, 2> window, int64_t stride) {
    Name name = add(operation, {images});
    attribute("padding").set_text("VALID");
    for (const auto& [key, sides] : {std::pair("ksize", window), std::pair("strides", std::array{stride, stride})}) {
      const std::array<int64_t, 4> numbers{1, sides[0], sides[1], 1};
      attribute(key).mutable_list()->mutable_numbers()->Assign(numbers.begin(), numbers.end());
    }
    return name;
  }

  // A node that may be fed, with any shape.
  Name entry(model::Entry entry, const std::vector<Name>& otherwise, Type type) {
    add(otherwise.empty() ? "Placeholder" : "PlaceholderWithDefault", otherwise, Type::none);
    set_type("dtype", type);
    attribute("shape").mutable_shape()->set_unknown_rank(true);
    return rename(model::entry_nodes.at(std::to_underlying(entry)));
  }

  // These three change the latest node.
  Name rename(std::string_view name) { return *last().mutable_name() = name; }
  void set_type(std::string_view name, Type type) { attribute(name).set_type(std::to_underlying(type)); }
  tf::Attribute::Value& attribute(std::string_view name) {
    tf::Attribute& added = *last().add_attributes();
    added.set_name(std::string(name));
    return *added.mutable_value();
  }

  std::string finish() const { return graph_.SerializeAsString(); }

 private:
  tf::Node& last() { return *graph_.mutable_nodes()->rbegin(); }

  tf::Graph graph_;
};

}  // namespace muster::infer
