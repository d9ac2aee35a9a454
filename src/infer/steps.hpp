#pragma once

#include "infer/saved_model.hpp"

namespace muster::infer {

// One step of --prepare. Steps work on float32, from the values that a file holds: 0 to 255 for an image.
struct Step {
  enum class Kind {
    gray,
    resize,
    zoom,
    center,
    crop,
    level,
    invert,
    scale,
    standardize,
    normalize,
    brightness,
    contrast,
    binarize
  };

  Kind kind;
  std::vector<float> first;  // Its arguments, with the defaults filled in.
  std::vector<float> second;
  std::string text;            // As it was written.
  std::optional<float> white;  // Full intensity after it, for as long as there is such a value.
};

// "gray,resize=28x28,binarize"
Result<std::vector<Step>> parse_steps(std::string_view text);

// A row's shape as height, width and channels, after the steps. Nothing if they cannot take it.
std::optional<Shape> shape_after(std::span<const Step> steps, Shape image);
bool changes_shape(std::span<const Step> steps);

struct Preparation {
  std::string graph;
  std::vector<std::string> stages;  // The nodes that give the decoded image, and then each step's result.
  std::string threshold;            // The constant of the last `binarize`, if there is one.
};

// The GraphDef that decodes an image, takes the steps, and casts to `input`'s type. `row` is what one row of it must
// be.
Preparation preparation_graph(std::span<const Step> steps, const Port& input, const Pattern& row);

}  // namespace muster::infer
