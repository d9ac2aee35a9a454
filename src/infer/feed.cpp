#include "infer/feed.hpp"

namespace muster::infer {

Result<Feed> Feed::make(Signature signature, std::vector<Step> steps, uint32_t call) {
  TRY(signature.check());
  Feed feed(std::move(signature), std::move(steps), call);
  if (feed.has_steps() && !feed.can_prepare()) return feed.refuse("--prepare needs a model with one input, of numbers");
  return feed;
}

bool Feed::can_prepare() const { return signature_.inputs.size() == 1 && signature_.inputs[0].type != Type::string; }

Failure Feed::refuse(std::string_view problem) const {
  return fail_usage(fmt("{}; {}", problem, signature_.expectation()));
}

model::Call Feed::call() const {
  model::Call call;
  for (const Port& output : signature_.outputs) call.fetches.push_back(output.tensor);
  for (const Port& input : signature_.inputs) {
    call.feeds.push_back(input.tensor);
    call.prepared_row = signature_.row_of(input);
    call.prepared_for = input.describe();
    Tensor& zeros = call.warm_up.emplace_back(input.type, input.shape.value_or(Shape{1}));
    std::ranges::replace(zeros.shape, -1, 1);
    const size_t count = model::elements_in(zeros.shape);
    if (count > largest_row / 16) zeros.shape = {0};
    zeros.bytes.resize(model::elements_in(zeros.shape) * facts_of(input.type)->size);
    if (input.type == Type::string) zeros.strings.resize(model::elements_in(zeros.shape));
  }
  return call;
}

Preparation Feed::preparation() const {
  if (!can_prepare()) return {};
  return preparation_graph(steps_, signature_.inputs[0], signature_.row_of(signature_.inputs[0]));
}

Result<Piece> Feed::take_images(std::vector<std::string> files) const {
  if (signature_.inputs.size() != 1) return refuse("an image fills one input");
  const uint32_t rows = files.size();
  std::vector<Tensor> tensors;
  tensors.push_back({Type::string, {rows}, {}, std::move(files)});
  if (!can_prepare()) return take(std::move(tensors));
  // The workers have one graph that prepares rows, and it is made for the first signature.
  if (call_ != 0) return refuse("image files are decoded only for the default signature, which --signature chooses");
  return Piece{rows, std::move(tensors), {}, call_, model::Entry::image, !signature_.takes_batches()};
}

// The shape in which a row travels: the model's, or else height, width and channels for the steps.
Result<Shape> Feed::fit(const Port& input, const Shape& row) const {
  const Pattern wanted = signature_.row_of(input);
  const auto fitted = model::conform(row, wanted);
  const auto refusal = [&](std::string_view more) {
    return refuse(fmt("the rows for `{}` have the shape {}{}", input.name, model::describe(row), more));
  };
  if (steps_.empty()) return fitted ? Result<Shape>(*fitted) : refusal("");
  Shape image = fitted && row.size() < 2 && !changes_shape(steps_) ? *fitted : row;
  while (image.size() > 3 && image.front() == 1) image.erase(image.begin());
  if (image.size() > 3 || (image.size() < 2 && changes_shape(steps_))) return refusal(", which is no image's");
  image.resize(3, 1);
  const auto after = shape_after(steps_, image);
  if (!after) return refusal(", which is too small to crop, or has no colours to gray");
  if (!model::conform(*after, wanted)) return refusal(fmt(", and {} once prepared", model::describe(after)));
  return image;
}

Result<Piece> Feed::take(std::vector<Tensor> tensors) const {
  if (tensors.size() != signature_.inputs.size() || tensors.empty()) return refuse("an array fills one input");
  Piece piece{.rows = static_cast<uint32_t>(tensors[0].shape[0]), .call = call_, .alone = !signature_.takes_batches()};
  for (size_t index = 0; index < tensors.size(); ++index) {
    const Port& input = signature_.inputs[index];
    Tensor& tensor = tensors[index];
    tensor.shape = model::with_rows(piece.rows, TRY(fit(input, tensor.row_shape())));
    const char given = facts_of(tensor.type)->kind;
    const char wanted = facts_of(type_for(input))->kind;
    if ((given == 'S') != (wanted == 'S') || (given == 'f' && wanted != 'f')) {
      return refuse(fmt("the values for `{}` are {}", input.name, type_name(tensor.type)));
    }
    if (has_steps()) piece.entry = model::Entry::floats;
    // Bytes travel as they are, which is a quarter of the size.
    if (tensor.type == Type::uint8 && wanted == 'f' && can_prepare()) piece.entry = model::Entry::bytes;
    auto converted = convert(std::move(tensor), piece.entry == model::Entry::bytes ? Type::uint8 : type_for(input));
    if (!converted) return refuse(converted.error().message);
    piece.tensors.push_back(*std::move(converted));
  }
  if (piece.size() > largest_row * std::max(piece.rows, 1U)) return fail("the row is over 32M");
  return piece;
}

}  // namespace muster::infer
