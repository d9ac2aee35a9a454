#pragma once

#include <array>
#include <span>

#include "base/files.hpp"
#include "infer/values.hpp"

namespace muster::infer {

// A signature's input or output.
struct Port {
  std::string name;
  std::string tensor;  // Its name in the graph.
  Type type = Type::none;
  Pattern shape;

  std::string describe() const;  // "`image`: float32 [?, 28, 28]"
};

struct Signature {
  std::string name;
  std::string method;
  std::vector<Port> inputs;  // Both by name.
  std::vector<Port> outputs;

  // Every first axis is open, so rows can share a call. Otherwise each row is a call of its own.
  bool takes_batches() const;
  Pattern row_of(const Port& port) const;

  // Refuses what Muster cannot feed or fetch.
  Result<> check() const;

  // "the model takes `image`: float32 [?, 28, 28]"
  std::string expectation() const;

  // Drops the outputs that are not named, and puts the others in that order.
  Result<> select(std::span<const std::string> names);
};

// What TensorFlow reads of a SavedModel's folder.
constexpr std::array model_parts{"saved_model.pb", "variables", "assets"};

// What the client reads of a model, without TensorFlow.
struct SavedModel {
  Path folder;
  uint64_t version = 1;
  std::vector<std::string> tags;
  std::vector<Signature> signatures;  // By name.
  std::string graph;
  std::string initializer;
  bool needs_its_files = false;  // It is initialised from assets, or in TensorFlow 1's way.

  // A SavedModel's folder, or one of numbered versions, of which the highest is taken.
  static Result<SavedModel> read(const Path& path);

  // For an empty name: `serving_default`, or the only one.
  Result<size_t> find_signature(std::string_view name) const;
};

// The SavedModel for a `.keras` or `.h5` file, which `python` exports into the cache once; any other path as it is.
Result<Path> export_if_keras(const Path& path, const Path& python,
                             const std::function<void(const std::string&)>& noted);

// Changes when a model's file does, or any of the parts of a SavedModel.
Result<std::string> stamp_of(const Path& path);

}  // namespace muster::infer
