#include "infer/saved_model.hpp"

#include "base/crypto.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "bundle/working_folder.hpp"
#include "client/records.hpp"
#include "infer/tensorflow.pb.h"

namespace muster::infer {
namespace {

constexpr std::string_view model_file = "saved_model.pb";
constexpr auto model_hint = "Give a folder from `model.export()` or `tf.saved_model.save()`, or a .keras or .h5 file.";
constexpr auto export_script =
    "import keras, sys; keras.models.load_model(sys.argv[1], compile=False).export(sys.argv[2])";

std::vector<Port> read_ports(const auto& entries) {
  std::vector<Port> ports;
  for (const tf::SignatureDef::Entry& entry : entries) {
    Port& port = ports.emplace_back(entry.key(), entry.value().name(), static_cast<Type>(entry.value().type()));
    if (entry.value().shape().unknown_rank()) continue;
    port.shape.emplace();
    for (const auto& axis : entry.value().shape().axes()) port.shape->push_back(axis.size());
  }
  std::ranges::sort(ports, {}, &Port::name);
  return ports;
}

std::vector<std::string> names_in(const auto& things) {
  std::vector<std::string> names;
  names.reserve(things.size());
  for (const auto& thing : things) names.push_back(thing.name);
  return names;
}

Result<> find_version(const Path& path, SavedModel& model) {
  model.folder = path;
  if (is_file(path / model_file)) return {};
  if (!is_folder(path) && !is_file(path)) return fail_usage(fmt("there is no model {}", path.native()), model_hint);
  for (const std::string& name : list_folder(path).value_or(std::vector<std::string>{})) {
    const auto version = parse_number<uint64_t>(name);
    if (!version || !is_file(path / name / model_file) || (model.folder != path && *version < model.version)) continue;
    model.folder = path / name;
    model.version = *version;
  }
  if (model.folder != path) return {};
  return fail_usage(fmt("{} is not a SavedModel: it has no {}", path.native(), model_file), model_hint);
}

}  // namespace

std::string Port::describe() const { return fmt("`{}`: {} {}", name, type_name(type), model::describe(shape)); }

bool Signature::takes_batches() const {
  const auto is_open = [](const Port& port) {
    return !port.shape || (!port.shape->empty() && port.shape->front() < 0);
  };
  return !inputs.empty() && std::ranges::all_of(inputs, is_open) && std::ranges::all_of(outputs, is_open);
}

Pattern Signature::row_of(const Port& port) const {
  return port.shape && takes_batches() ? Shape(port.shape->begin() + 1, port.shape->end()) : port.shape;
}

Result<> Signature::check() const {
  for (const auto* ports : {&inputs, &outputs}) {
    for (const Port& port : *ports) {
      if (!port.tensor.empty() && facts_of(port.type) != nullptr) continue;
      return fail_usage(fmt("`{}` of the signature `{}` is {}", port.name, name,
                            port.tensor.empty() ? "sparse or ragged" : "of " + type_name(port.type)),
                        "Export a signature of dense tensors of real numbers, bools or strings.");
    }
  }
  return {};
}

std::string Signature::expectation() const {
  std::vector<std::string> parts(inputs.size());
  std::ranges::transform(inputs, parts.begin(), &Port::describe);
  return "the model takes " + (parts.empty() ? "no input" : join(parts, ", "));
}

Result<> Signature::select(std::span<const std::string> names) {
  std::vector<Port> kept;
  for (const std::string& wanted : names) {
    const auto found = std::ranges::find(outputs, wanted, &Port::name);
    if (found == outputs.end()) {
      return fail_usage(fmt("the model has no output `{}`", wanted), suggest(wanted, names_in(outputs)));
    }
    if (!std::ranges::contains(kept, wanted, &Port::name)) kept.push_back(*found);
  }
  if (!kept.empty()) outputs = std::move(kept);
  return {};
}

Result<SavedModel> SavedModel::read(const Path& path) {
  SavedModel model;
  TRY(find_version(path, model));
  const Path file = model.folder / model_file;
  tf::SavedModel saved;
  if (!saved.ParseFromString(TRY(read_file(file)))) {
    return fail_usage(fmt("{} is damaged", file.native()), "Export the model again.");
  }
  for (tf::MetaGraph& graph : *saved.mutable_graphs()) {
    const auto& tags = graph.info().tags();
    const bool is_better = model.tags.empty() || std::cmp_less(tags.size(), model.tags.size());
    if (!std::ranges::contains(tags, "serve") || !is_better) continue;
    model = {model.folder, model.version, {tags.begin(), tags.end()}, {}, std::move(*graph.mutable_graph())};
    for (const auto& entry : graph.signatures()) {
      Signature signature{entry.key(), entry.value().method(), read_ports(entry.value().inputs()),
                          read_ports(entry.value().outputs())};
      if (signature.outputs.empty()) continue;
      if (signature.name == "__saved_model_init_op") model.initializer = signature.outputs.front().tensor;
      if (!signature.name.starts_with("__")) model.signatures.push_back(std::move(signature));
    }
    const auto is_old_initializer = [&](const tf::MetaGraph::Collection& kept) {
      return model.initializer.empty() && (kept.key() == "saved_model_main_op" || kept.key() == "legacy_init_op");
    };
    model.needs_its_files = !graph.assets().empty() || std::ranges::any_of(graph.collections(), is_old_initializer);
  }
  std::ranges::sort(model.signatures, {}, &Signature::name);
  if (!model.signatures.empty()) return model;
  return fail_usage(fmt("{} has no signature to serve", model.folder.native()),
                    "Save it with `model.export()`, or give `tf.saved_model.save()` its `signatures`.");
}

Result<size_t> SavedModel::find_signature(std::string_view name) const {
  if (name.empty() && signatures.size() == 1) return 0;
  if (name.empty()) name = "serving_default";
  const auto found = std::ranges::find(signatures, name, &Signature::name);
  if (found != signatures.end()) return found - signatures.begin();
  return fail_usage(fmt("the model has no signature `{}`", name), suggest(name, names_in(signatures)));
}

Result<Path> export_if_keras(const Path& path, const Path& python,
                             const std::function<void(const std::string&)>& noted) {
  const std::string extension = to_lower(path.extension().native());
  if (!is_file(path) || (extension != ".keras" && extension != ".h5" && extension != ".hdf5")) return path;
  if (python.empty()) return fail_usage("exporting a Keras file needs a Python here", "Name one with --python.");
  // One folder for each file, so that the exports of its earlier contents do not pile up.
  const auto name_for = [](const std::string& text) { return to_hex(bytes_of(sha256(text))).substr(0, 32); };
  const Path home = client_cache_folder() / "exports" / name_for(std::filesystem::absolute(path));
  Path exported = home / name_for(TRY(stamp_of(path)) + python.native());
  if (is_folder(exported)) return exported;
  noted(fmt("exporting {} as a SavedModel, once", path.native()));
  for (const std::string& name : TRY(list_folder(home))) {
    if (!name.starts_with('.')) TRY(remove_tree(home / name));
  }
  TRY(make_folders(home));
  const Path draft = temporary_name(exported);
  Variables variables = current_variables();
  variables["KERAS_BACKEND"] = "tensorflow";
  const Captured run = TRY(capture({.arguments = {python, "-c", export_script, path, draft}, .variables = variables}));
  if (run.status.code == 0) std::ignore = ::rename(draft.c_str(), exported.c_str());
  TRY(remove_tree(draft));
  if (is_folder(exported)) return exported;
  auto lines = split(run.errors, '\n');
  std::erase_if(lines, [](const std::string& line) { return !line.contains("Error"); });
  return fail_usage(
      fmt("Keras could not export {}: {}", path.native(), lines.empty() ? run.status.describe() : lines.back()),
      "If it has layers of your own, call `model.export(FOLDER)` yourself, and give that folder.");
}

Result<std::string> stamp_of(const Path& path) {
  Listing listing;
  const Path source = std::filesystem::absolute(path);
  if (!is_folder(source)) TRY(add_input(listing, source, "file"));
  // Not the whole folder, in which an output may be growing.
  for (const char* part : model_parts) {
    if (is_file(source / part) || is_folder(source / part)) TRY(add_input(listing, source / part, part));
  }
  std::ranges::sort(listing.items, {}, &Item::path);
  std::string stamp;
  for (const Item& item : listing.items) {
    if (item.kind == Item::Kind::file) stamp += fmt("{} {} {}\n", item.path, item.stat.size, item.stat.modified_ns);
  }
  return stamp;
}

}  // namespace muster::infer
