#include "infer/steps.hpp"

#include <cmath>

#include "base/text.hpp"
#include "infer/graph_builder.hpp"
#include "infer/handwriting.hpp"

namespace muster::infer {
namespace {

using Kind = Step::Kind;

constexpr float full_intensity = 255;
constexpr float longest_side = 16384;

struct StepForm {
  std::string_view name;
  Kind kind;
  std::string_view usage;
};

constexpr auto step_forms = std::to_array<StepForm>({
    {"gray", Kind::gray, "gray"},
    {"resize", Kind::resize, "resize=HEIGHTxWIDTH"},
    {"zoom", Kind::zoom, "zoom=SIDE"},
    {"center", Kind::center, "center=SIDE, up to 1024"},
    {"level", Kind::level, "level, before any normalize"},
    {"crop", Kind::crop, "crop=HEIGHTxWIDTH"},
    {"invert", Kind::invert, "invert, before any normalize"},
    {"scale", Kind::scale, "scale or scale=FACTOR"},
    {"normalize", Kind::normalize, "normalize or normalize=MEAN:STD, with one number or R/G/B for each"},
    {"brightness", Kind::brightness, "brightness=DELTA"},
    {"contrast", Kind::contrast, "contrast=FACTOR"},
    {"binarize", Kind::binarize, "binarize=THRESHOLD, or binarize before any normalize"},
});

// Empty unless all are numbers.
std::vector<float> numbers_in(std::string_view text, char separator) {
  std::vector<float> numbers;
  for (const std::string& part : split(text, separator)) {
    const auto number = parse_number<float>(part);
    if (!number || !std::isfinite(*number)) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

// `white` follows the value of full intensity through the steps, for as long as there is one.
bool take_arguments(Step& step, const std::optional<std::string>& text, std::optional<float>& white) {
  const auto take_one = [&](std::optional<float> fallback) {
    const auto number = text ? parse_number<float>(*text) : fallback;
    if (number && std::isfinite(*number)) step.first = {*number};
    return !step.first.empty();
  };
  switch (step.kind) {
    case Kind::gray:
      return !text;
    case Kind::resize:
    case Kind::zoom:
    case Kind::center:
    case Kind::crop: {
      step.first = numbers_in(to_lower(text.value_or("")), 'x');
      const float most = step.kind == Kind::center ? longest_side / 16 : longest_side;
      const auto is_side = [&](float side) { return side >= 1 && side <= most && side == std::trunc(side); };
      const size_t count = step.kind == Kind::zoom || step.kind == Kind::center ? 1 : 2;
      return step.first.size() == count && std::ranges::all_of(step.first, is_side);
    }
    case Kind::level:
    case Kind::invert:
      return !text && take_one(white);
    case Kind::scale:
      if (!take_one(1 / full_intensity)) return false;
      if (white) *white *= step.first.front();
      return true;
    case Kind::binarize: {
      const auto half = std::exchange(white, 1.0F).transform([](float value) { return value / 2; });
      return take_one(half);
    }
    case Kind::normalize: {
      white.reset();
      if (!text) step.kind = Kind::standardize;
      const auto halves = split(text.value_or(""), ':');
      if (halves.size() != 2) return !text;
      step.first = numbers_in(halves[0], '/');
      step.second = numbers_in(halves[1], '/');
      return !step.first.empty() && !step.second.empty() && !std::ranges::contains(step.second, 0.0F);
    }
    default:
      return take_one(std::nullopt);
  }
}

std::string add_gray(GraphBuilder& graph, const std::string& images) {
  const auto channels = graph.sizes(images, 3, 1);
  const auto is_gray = graph.add("Equal", {channels, graph.scalar(1)}, Type::int32);
  const auto weights = graph.add(
      "SelectV2", {is_gray, graph.constant<float>({1, 0, 0}), graph.constant<float>({0.2989F, 0.5870F, 0.1140F})});
  return graph.reduce("Sum", graph.add("Mul", {images, weights}), {3});
}

std::string add_crop(GraphBuilder& graph, const std::string& images, int32_t height, int32_t width) {
  const auto spare =
      graph.add("Sub", {graph.add("Shape", {images}), graph.integers({0, height, width, 0})}, Type::int32);
  const auto margins = graph.add("FloorDiv", {spare, graph.scalar(2)}, Type::int32);
  const auto begin = graph.add("Mul", {margins, graph.integers({0, 1, 1, 0})}, Type::int32);
  return graph.slice(images, begin, graph.integers({-1, height, width, -1}), Type::float32);
}

// As tf.image.per_image_standardization, whose floor under the deviation keeps a flat image finite.
std::string add_standardize(GraphBuilder& graph, const std::string& images) {
  const auto centred = graph.add("Sub", {images, graph.reduce("Mean", images, {1, 2, 3})});
  const auto deviation = graph.add("Sqrt", {graph.reduce("Mean", graph.add("Square", {centred}), {1, 2, 3})});
  const auto sides = graph.sizes(images, 1, 3);
  const auto count = graph.reduce("Prod", graph.cast(sides, Type::int32, Type::float32), {0});
  return graph.add("RealDiv", {centred, graph.add("Maximum", {deviation, graph.add("Rsqrt", {count})})});
}

std::string add_step(GraphBuilder& graph, const Step& step, const std::string& images, std::string& threshold) {
  const Kind named = step.kind == Kind::standardize ? Kind::normalize : step.kind;
  graph.scope = std::ranges::find(step_forms, named, &StepForm::kind)->name;
  switch (step.kind) {
    case Kind::gray:
      return add_gray(graph, images);
    case Kind::resize:
      return graph.resize(images, graph.integers({step.first.begin(), step.first.end()}));
    case Kind::zoom:
      return graph.resize(images, graph.sides_for(images, graph.scalar(static_cast<int32_t>(step.first[0]))));
    case Kind::center:
      return add_center(graph, images, step.first[0]);
    case Kind::level:
      return add_level(graph, images, step.first[0]);
    case Kind::crop:
      return add_crop(graph, images, step.first[0], step.first[1]);
    case Kind::invert:
      return graph.add("Sub", {graph.scalar(step.first[0]), images});
    case Kind::scale:
      return graph.add("Mul", {images, graph.scalar(step.first[0])});
    case Kind::standardize:
      return add_standardize(graph, images);
    case Kind::normalize:
      return graph.add("RealDiv",
                       {graph.add("Sub", {images, graph.constant(step.first)}), graph.constant(step.second)});
    case Kind::brightness:
      return graph.add("AddV2", {images, graph.scalar(step.first[0])});
    case Kind::contrast:
      return graph.add("AdjustContrastv2", {images, graph.scalar(step.first[0])});
    case Kind::binarize:
      threshold = graph.scalar(step.first[0]);
      return graph.cast(graph.add("Greater", {images, threshold}), Type::boolean, Type::float32);
  }
  std::unreachable();
}

int channels_to_decode(std::span<const Step> steps, const Pattern& row) {
  if (!row || std::ranges::contains(steps, Kind::gray, &Step::kind)) return 3;
  if (row->size() < 3) return 1;
  return row->back() == 1 || row->back() == 4 ? row->back() : 3;
}

}  // namespace

Result<std::vector<Step>> parse_steps(std::string_view text) {
  std::vector<Step> steps;
  std::optional<float> white = full_intensity;
  for (const std::string& part : split(text, ',')) {
    const size_t equals = part.find('=');
    const std::string name = part.substr(0, equals);
    const auto* form = std::ranges::find(step_forms, name, &StepForm::name);
    if (form == step_forms.end()) {
      std::vector<std::string> names(step_forms.size());
      std::ranges::transform(step_forms, names.begin(), &StepForm::name);
      return fail_usage(fmt("there is no step `{}`", name), suggest(name, names));
    }
    const auto arguments = equals == std::string::npos ? std::nullopt : std::optional(part.substr(equals + 1));
    if (!take_arguments(steps.emplace_back(form->kind), arguments, white)) {
      return fail_usage(fmt("`{}` will not do", part), fmt("Write {}.", form->usage));
    }
    steps.back().text = part;
    steps.back().white = white;
  }
  return steps;
}

std::optional<Shape> shape_after(std::span<const Step> steps, Shape image) {
  for (const Step& step : steps) {
    if (step.kind == Kind::gray && image[2] != 1 && image[2] != 3) return std::nullopt;
    if (step.kind == Kind::gray) image[2] = 1;
    if (step.kind == Kind::center) image[0] = image[1] = step.first[0];
    if (step.kind == Kind::zoom) {
      const int64_t longer = std::max<int64_t>({image[0], image[1], 1});
      for (int64_t& side : std::span(image).first(2))
        side = std::max<int64_t>(side * std::llround(step.first[0]) / longer, 1);
    }
    if (step.kind != Kind::resize && step.kind != Kind::crop) continue;
    const Shape sides(step.first.begin(), step.first.end());
    if (step.kind == Kind::crop && (image[0] < sides[0] || image[1] < sides[1])) return std::nullopt;
    std::ranges::copy(sides, image.begin());
  }
  return image;
}

bool changes_shape(std::span<const Step> steps) {
  return std::ranges::any_of(steps, [](const Step& step) { return step.kind <= Kind::crop; });
}

Preparation preparation_graph(std::span<const Step> steps, const Port& input, const Pattern& row) {
  using model::Entry;
  GraphBuilder graph;
  const auto file = graph.add("Squeeze", {graph.entry(Entry::image, {}, Type::string)}, Type::string);
  const auto decoded = graph.add("DecodeImage", {file}, Type::none);
  graph.attribute("channels").set_number(channels_to_decode(steps, row));
  graph.attribute("expand_animations").set_flag(false);
  const auto bytes =
      graph.entry(Entry::bytes, {graph.add("ExpandDims", {decoded, graph.scalar(0)}, Type::uint8)}, Type::uint8);
  Preparation made;
  made.stages.push_back(graph.entry(Entry::floats, {graph.cast(bytes, Type::uint8, Type::float32)}, Type::float32));
  for (const Step& step : steps) made.stages.push_back(add_step(graph, step, made.stages.back(), made.threshold));
  graph.cast(made.stages.back(), Type::float32, input.type);
  graph.rename(model::prepared_node);
  made.graph = graph.finish();
  return made;
}

}  // namespace muster::infer
