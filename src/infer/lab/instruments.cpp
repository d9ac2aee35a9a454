#include "infer/lab/instruments.hpp"

#include "infer/graph_builder.hpp"

namespace muster::infer {
namespace {

constexpr int32_t longest_view = 320;
constexpr float brightest = 255;

// Without a value for white, the image's own range is shown.
std::string add_view(GraphBuilder& graph, const std::string& images, std::optional<float> white) {
  const auto longer = graph.add("Max", {graph.sizes(images, 1, 2), graph.scalar(0)}, Type::int32);
  const auto longest = graph.add("Minimum", {longer, graph.scalar(longest_view)}, Type::int32);
  auto shown = graph.resize(images, graph.sides_for(images, longest));
  if (!white) shown = graph.add("Sub", {shown, graph.reduce("Min", shown, {1, 2, 3})});
  const auto top = white ? graph.scalar(*white) : graph.reduce("Max", shown, {1, 2, 3});
  shown = graph.add("Mul", {graph.add("DivNoNan", {shown, top}), graph.scalar(brightest)});
  shown = graph.add("Round", {graph.add("ClipByValue", {shown, graph.scalar(0.0F), graph.scalar(brightest)})});
  const auto single = graph.add("Reshape", {shown, graph.sizes(shown, 1, 3)});
  auto file = graph.add("EncodePng", {graph.cast(single, Type::float32, Type::uint8)}, Type::uint8);
  graph.attribute("compression").set_number(1);
  return file;
}

std::string node_of(const std::string& tensor) { return tensor.substr(0, tensor.find(':')); }

// The model's row, if the steps give that for images of any size.
std::optional<Shape> joined_row(const Feed& feed) {
  if (!feed.has_steps() || !feed.signature().takes_batches()) return std::nullopt;
  const auto after = shape_after(feed.steps(), {1 << 15, 1 << 16, 3});
  if (!after || after != shape_after(feed.steps(), {1 << 17, 1 << 15, 3})) return std::nullopt;
  return model::conform(*after, feed.signature().row_of(feed.signature().inputs.front()));
}

}  // namespace

Views make_views(const Feed& feed) {
  GraphBuilder graph;
  graph.scope = "view";
  Views views;
  for (size_t stage = 0; const std::string& images : feed.preparation().stages) {
    views.fetches.push_back(graph.sizes(images, 1, 3));
    views.fetches.push_back(add_view(graph, images, stage == 0 ? brightest : feed.steps()[stage - 1].white));
    ++stage;
  }
  views.graph = graph.finish();
  return views;
}

bool join_runs(model::Setup& setup, const Feed& feed) {
  const Signature& signature = feed.signature();
  const auto row = joined_row(feed);
  tf::Graph model;
  tf::Graph preparation;
  if (!row || !model.ParseFromString(setup.graph) || !preparation.ParseFromString(setup.preparation)) return false;
  const auto find = [](tf::Graph& graph, std::string_view name) {
    const auto found = std::ranges::find(*graph.mutable_nodes(), name, &tf::Node::name);
    return found == graph.nodes().end() ? nullptr : &*found;
  };
  const Port& port = signature.inputs.front();
  tf::Node* input = find(model, node_of(port.tensor));
  if (input == nullptr || input->operation() != "Placeholder") return false;

  GraphBuilder graph;
  const auto clock = [&](const std::string& after) { return graph.add("Timestamp", {"^" + after}, Type::none); };
  const std::string image(model::entry_nodes[std::to_underlying(model::Entry::image)]);
  graph.scope = "result";
  const auto batch = model::with_rows(1, *row);
  const auto shaped = graph.add(
      "Reshape", {std::string(model::prepared_node), graph.integers({batch.begin(), batch.end()})}, port.type);
  graph.scope = clock_scope;
  const auto arrived = graph.add("Identity", {image}, Type::string);
  const std::array times{clock(arrived), clock(shaped), clock(node_of(signature.outputs.front().tensor))};
  graph.add("Pack", {times.begin(), times.end()}, Type::float64);
  graph.attribute("N").set_number(times.size());
  graph.rename(clock_node);

  // What follows a reading of the clock waits for it.
  for (tf::Node& node : *preparation.mutable_nodes()) {
    if (!std::ranges::contains(node.inputs(), image)) continue;
    node.set_inputs(0, arrived);
    node.add_inputs("^" + times[0]);
  }
  input->set_operation("PlaceholderWithDefault");
  input->add_inputs(shaped);
  input->add_inputs("^" + times[1]);
  setup.graph = model.SerializeAsString();
  setup.preparation = preparation.SerializeAsString() + graph.finish();
  setup.calls.push_back({.feeds = {image}, .fetches = setup.calls.front().fetches});
  return true;
}

}  // namespace muster::infer
