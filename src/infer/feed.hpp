#pragma once

#include "infer/steps.hpp"
#include "model/protocol.hpp"

namespace muster::infer {

// Turns what users give into pieces for one signature. Its errors say what the model takes.
class Feed {
 public:
  // `call` is the signature's place in the workers' setup.
  static Result<Feed> make(Signature signature, std::vector<Step> steps, uint32_t call = 0);

  const Signature& signature() const { return signature_; }
  uint32_t call_number() const { return call_; }
  model::Call call() const;
  Preparation preparation() const;  // Empty if the signature can have none.
  std::span<const Step> steps() const { return steps_; }
  bool has_steps() const { return !steps_.empty(); }

  // The type in which to read an input's values from text.
  Type type_for(const Port& input) const { return steps_.empty() ? input.type : Type::float32; }

  // The bytes of image files, which a model that takes strings gets as they are.
  Result<Piece> take_images(std::vector<std::string> files) const;

  // A tensor for each input, with the rows along the first axis. Without rows, this checks types and shapes.
  Result<Piece> take(std::vector<Tensor> tensors) const;

  Failure refuse(std::string_view problem) const;

 private:
  Feed(Signature signature, std::vector<Step> steps, uint32_t call)
      : signature_(std::move(signature)), steps_(std::move(steps)), call_(call) {}

  bool can_prepare() const;
  Result<Shape> fit(const Port& input, const Shape& row) const;

  Signature signature_;
  std::vector<Step> steps_;
  uint32_t call_;
};

}  // namespace muster::infer
