#include "web/lab_json.hpp"

#include <boost/json/value.hpp>
#include <cmath>
#include <numeric>
#include <ranges>

#include "base/crypto.hpp"
#include "infer/rows/json_rows.hpp"

namespace muster::web {
namespace {

using infer::Computation;

constexpr size_t most_scores = 10;
constexpr size_t longest_outputs = 300;

// Boost writes every digit of a double, so times are whole microseconds.
int64_t microseconds(infer::Seconds seconds) { return std::llround(seconds * 1e6); }

template <class Number>
std::vector<Number> numbers_in(const infer::Tensor& tensor) {
  std::vector<Number> numbers(tensor.bytes.size() / sizeof(Number));
  tensor.bytes.copy(reinterpret_cast<char*>(numbers.data()), tensor.bytes.size());
  return numbers;
}

// A classifier's output: the first that is one axis of floats. Empty if there is none.
std::vector<double> scores_in(const infer::Piece& answer) {
  for (const infer::Tensor& tensor : answer.tensors) {
    if (tensor.shape.size() != 2 || tensor.shape.back() < 2 || infer::facts_of(tensor.type)->kind != 'f') continue;
    auto scores = numbers_in<double>(infer::convert(tensor, infer::Type::float64).value_or(infer::Tensor{}));
    if (std::ranges::all_of(scores, [](double score) { return std::isfinite(score); })) return scores;
  }
  return {};
}

json::array best_scores(const std::vector<double>& scores) {
  std::vector<size_t> labels(scores.size());
  std::ranges::iota(labels, 0);
  std::ranges::stable_sort(labels, std::greater(), [&](size_t label) { return scores[label]; });
  json::array best;
  for (const size_t label : labels | std::views::take(most_scores))
    best.push_back({{"label", label}, {"score", scores[label]}});
  return best;
}

json::object span_json(const Computation::Span& span) {
  return {{"start_us", microseconds(span.start)}, {"length_us", microseconds(span.length)}};
}

json::object computation_json(const Computation& one, const infer::Feed& feed, Devices devices, bool in_graph) {
  const infer::LabDevice nowhere;
  const infer::LabDevice& device = one.device ? devices[*one.device] : nowhere;
  const infer::Seconds away =
      one.received - one.sent - one.waiting.length - one.preparing.length - one.computing.length;
  json::object object{{"device", text_or_null(device.name)},
                      {"address", text_or_null(in_graph ? device.server : device.address)},
                      {"error", text_or_null(one.answer.error)},
                      {"label", nullptr},
                      {"score", nullptr},
                      {"outputs", nullptr},
                      {"sent_us", microseconds(one.sent)},
                      {"received_us", microseconds(one.received)},
                      {"transfer_us", microseconds(one.is_answered ? std::max(away, 0.0) : 0)},
                      {"wait", span_json(one.waiting)},
                      {"prepare", span_json(one.preparing)},
                      {"compute", span_json(one.computing)}};
  if (const auto scores = scores_in(one.answer); !scores.empty()) {
    const auto best = std::ranges::max_element(scores);
    object["label"] = best - scores.begin();
    object["score"] = *best;
  } else if (one.answer.error.empty()) {
    std::string outputs;
    infer::write_json_members(feed.signature().outputs, one.answer.tensors, 0, outputs);
    object["outputs"] = outputs.size() > longest_outputs ? outputs.substr(0, longest_outputs) + " ..." : outputs;
  }
  return object;
}

json::object device_json(const infer::LabDevice& device, bool has_camera) {
  constexpr std::array states{"starting", "up", "lost"};
  const auto ping = device.best_ping();
  const auto& machine = device.machine;
  return {{"name", device.name},
          {"state", states.at(std::to_underlying(device.state))},
          {"loss", text_or_null(device.is_up() ? "" : device.loss)},
          {"host", text_or_null(device.host)},
          {"address", text_or_null(device.address)},
          {"server", text_or_null(device.server)},
          {"architecture", text_or_null(machine ? machine->architecture : "")},
          {"cores", machine ? json::value(machine->cores) : json::value()},
          {"memory_bytes", machine ? json::value(machine->memory) : json::value()},
          {"gpu", text_or_null(device.gpu)},
          {"per_second", device.speed ? json::value(*device.speed) : json::value()},
          {"round_trip_us", ping ? json::value(microseconds(ping->round_trip)) : json::value()},
          {"has_camera", has_camera}};
}

}  // namespace

json::object lab_json(infer::Lab& lab) {
  json::array devices;
  for (const infer::LabDevice& device : lab.look_at_devices())
    devices.push_back(device_json(device, lab.camera_of(device) != nullptr));
  const std::span steps = lab.feed().steps();
  json::array texts;
  for (const infer::Step& step : steps) texts.emplace_back(step.text);
  json::value threshold;
  if (const infer::Step* step = lab.binarization()) {
    const std::optional<float> white = step == steps.data() ? 255 : std::prev(step)->white;
    threshold = {{"value", step->first.front()}, {"white", white ? json::value(*white) : json::value()}};
  }
  return {{"expectation", lab.feed().signature().expectation()},
          {"steps", std::move(texts)},
          {"threshold", std::move(threshold)},
          {"most_computations", infer::Lab::most_computations},
          {"devices", std::move(devices)}};
}

json::object run_json(const infer::Lab::Experiment& asked, const infer::Lab::Outcome& outcome, const infer::Feed& feed,
                      Devices devices) {
  json::array computations;
  infer::Seconds total = 0;
  for (const Computation& one : outcome.computations) {
    computations.push_back(computation_json(one, feed, devices, asked.in_graph));
    total = std::max(total, one.received);
  }
  return {{"replication", replication_names.at(asked.in_graph ? 1 : 0)},
          {"policy", asked.policy ? json::value(policy_names.at(std::to_underlying(*asked.policy))) : json::value()},
          {"place", json::array(asked.placements.begin(), asked.placements.end())},
          {"setup_us", microseconds(outcome.setup_time)},
          {"total_us", microseconds(total)},
          {"losses", json::array(outcome.losses.begin(), outcome.losses.end())},
          {"computations", std::move(computations)}};
}

json::object preview_json(const infer::Lab::Preview& preview, const infer::Feed& feed, Devices devices) {
  json::object object = computation_json(preview.computation, feed, devices, false);
  object["scores"] = best_scores(scores_in(preview.computation.answer));
  json::array& pictures = object["pictures"].emplace_array();
  for (size_t stage = 0; 2 * stage + 1 < preview.views.size(); ++stage) {
    const auto shape = numbers_in<int32_t>(preview.views[2 * stage]);
    pictures.push_back({{"step", stage == 0 ? "decode" : feed.steps()[stage - 1].text},
                        {"shape", json::array(shape.begin(), shape.end())},
                        {"png", to_base64(preview.views[2 * stage + 1].strings.at(0))}});
  }
  return object;
}

json::object graph_json(std::span<const infer::RanNode> nodes, Devices devices) {
  json::array list;
  for (const infer::RanNode& node : nodes) {
    list.push_back({{"name", node.name},
                    {"operation", node.operation},
                    {"copy", devices[node.copy].name},
                    {"device", devices[node.device].name},
                    {"processor", node.processor},
                    {"movable", node.is_movable},
                    {"inputs", json::array(node.inputs.begin(), node.inputs.end())}});
  }
  return {{"nodes", std::move(list)}};
}

}  // namespace muster::web
