#include "infer/handwriting.hpp"

namespace muster::infer {
namespace {

// The paper is estimated on a coarse grid, at a cost that does not grow with the image. A stroke narrower than the
// window, which is a sixth of the image, counts as ink.
constexpr int32_t paper_grid = 24;
constexpr int64_t paper_window = 5;

constexpr float square_in_deviations = 4.8F;  // As in MNIST, whose digits deviate by about 5.8 of their 28 pixels.
constexpr int32_t oversampling = 2;           // Otherwise thin strokes would fall between the samples.
constexpr float tiny = 1e-6F;

// Where the mass lies along one axis, in pixels. Each is [rows, 1, 1, 1].
struct Spread {
  std::string last;  // The last pixel's place; a scalar.
  std::string mean;
  std::string deviation;
};

Spread add_spread(GraphBuilder& graph, const std::string& mass, int32_t axis) {
  const auto length = graph.add("Squeeze", {graph.sizes(mass, axis, 1)}, Type::int32);
  const auto range = graph.add("Range", {graph.scalar(0), length, graph.scalar(1)}, Type::none);
  std::vector<int32_t> along(4, 1);
  along[axis] = -1;
  const auto places = graph.add("Reshape", {graph.cast(range, Type::int32, Type::float32), graph.integers(along)});
  // With `tiny`, an empty image has its mass everywhere.
  const auto profile = graph.add("AddV2", {graph.reduce("Sum", mass, {3 - axis, 3}), graph.scalar(tiny)});
  const auto weights = graph.add("RealDiv", {profile, graph.reduce("Sum", profile, {axis})});
  const auto average = [&](const std::string& values) {
    return graph.reduce("Sum", graph.add("Mul", {weights, values}), {axis});
  };
  const auto mean = average(places);
  const auto last = graph.add("Sub", {graph.cast(length, Type::int32, Type::float32), graph.scalar(1.0F)});
  return {graph.add("Maximum", {last, graph.scalar(1.0F)}), mean,
          graph.add("Sqrt", {average(graph.add("SquaredDifference", {places, mean}))})};
}

}  // namespace

std::string add_level(GraphBuilder& graph, const std::string& images, float white) {
  // A closing: the brightest nearby and then the darkest of those, which removes strokes and keeps slopes and edges.
  // The margin, which the two passes use up, lets a slope keep its value right to the border.
  constexpr int32_t margin = paper_window - 1;
  const auto margins = graph.add(
      "Reshape", {graph.integers({0, 0, margin, margin, margin, margin, 0, 0}), graph.integers({4, 2})}, Type::int32);
  auto paper = graph.add("Pad", {graph.resize(images, graph.integers({paper_grid, paper_grid})), margins});
  for (int pass = 0; pass < 2; ++pass) {
    paper = graph.pool("MaxPool", graph.pool("MaxPool", paper, {paper_window, 1}, 1), {1, paper_window}, 1);
    paper = graph.add("Neg", {paper});
  }
  paper = graph.resize(graph.add("Maximum", {paper, graph.scalar(tiny)}), graph.sizes(images, 1, 2));
  const auto share = graph.add("Minimum", {graph.add("RealDiv", {images, paper}), graph.scalar(1.0F)});
  return graph.add("Mul", {share, graph.scalar(white)});
}

std::string add_center(GraphBuilder& graph, const std::string& images, int32_t side) {
  const auto mass = graph.add("Relu", {images});
  const std::array spreads{add_spread(graph, mass, 1), add_spread(graph, mass, 2)};
  const auto wider = graph.add("Maximum", {spreads[0].deviation, spreads[1].deviation});
  const auto reach = graph.add("Mul", {wider, graph.scalar(square_in_deviations / 2)});
  std::vector<std::string> edges;  // Top, left, bottom and right, as parts of the image.
  for (const auto* way : {"Sub", "AddV2"}) {
    for (const Spread& spread : spreads)
      edges.push_back(graph.add("RealDiv", {graph.add(way, {spread.mean, reach}), spread.last}));
  }
  const auto packed = graph.add("Pack", edges);
  graph.attribute("N").set_number(edges.size());
  graph.attribute("axis").set_number(1);
  const auto boxes = graph.add("Reshape", {packed, graph.integers({-1, 4})});
  const auto rows = graph.add("Squeeze", {graph.sizes(images, 0, 1)}, Type::int32);
  const auto each = graph.add("Range", {graph.scalar(0), rows, graph.scalar(1)}, Type::none);
  const auto square =
      graph.add("CropAndResize", {images, boxes, each, graph.integers({oversampling * side, oversampling * side})});
  return graph.pool("AvgPool", square, {oversampling, oversampling}, oversampling);
}

}  // namespace muster::infer
