#include "web/lab_requests.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <cmath>

#include "infer/rows/json_rows.hpp"

namespace muster::web {
namespace {

using infer::Lab;

constexpr size_t most_placements = 100;
constexpr size_t longest_quote = 40;

std::string quoted(const json::value& value) { return json::serialize(value).substr(0, longest_quote); }

Result<size_t> read_choice(const json::value& value, std::string_view what, const std::vector<std::string>& choices) {
  const std::string given = value.is_string() ? std::string(value.get_string()) : quoted(value);
  const auto found = std::ranges::find(choices, given);
  if (found == choices.end()) return fail_usage(fmt("there is no {} `{}`", what, given), suggest(given, choices));
  return found - choices.begin();
}

Result<size_t> find_device(const json::value& name, Devices devices) {
  std::vector<std::string> names(devices.size());
  std::ranges::transform(devices, names.begin(), &infer::LabDevice::name);
  return read_choice(name, "device", names);
}

Result<uint32_t> read_count(const json::value& value, std::string_view what) {
  json::error_code error;
  const auto count = value.to_number<uint32_t>(error);
  if (!error && count <= Lab::most_computations) return count;
  return fail_usage(fmt("{} cannot be {}", what, quoted(value)),
                    fmt("Give a whole number from 0 to {}.", Lab::most_computations));
}

Result<Lab::Input> input_in(json::object& body, const infer::Feed& feed) {
  if (body["input"].is_null())
    return fail_usage("there is no `input`", R"(Give an image file as {"b64": "..."}, or one row's values.)");
  auto row = infer::read_json_row(feed, json::serialize(body["input"]));
  if (!row) return fail_usage("the input will not do: " + row.error().message);
  Lab::Input input{*std::move(row)};
  const json::value& threshold = body["threshold"];
  if (threshold.is_null()) return input;
  if (threshold.is_number()) input.threshold = threshold.to_number<double>();
  if (!input.threshold || !std::isfinite(*input.threshold))
    return fail_usage("the threshold cannot be " + quoted(threshold));
  if (std::ranges::contains(feed.steps(), infer::Step::Kind::binarize, &infer::Step::kind)) return input;
  return fail_usage("a threshold needs the step `binarize`", "Add it to --prepare.");
}

Result<> read_shares(json::object& body, Devices devices, Lab::Experiment& experiment) {
  const bool has_counts = body.contains("counts");
  if (has_counts == body.contains("total") ||
      (has_counts && (body.contains("policy") || !body["counts"].is_object()))) {
    return fail_usage("give either `counts`, with a number for each device, or `total` and `policy`");
  }
  uint64_t total = 0;
  if (has_counts) {
    experiment.counts.resize(devices.size());
    for (const auto& entry : body["counts"].get_object()) {
      const size_t device = TRY(find_device(entry.key(), devices));
      total += experiment.counts[device] = TRY(read_count(entry.value(), "the count for " + devices[device].name));
    }
  } else {
    const json::value policy = body.contains("policy") ? body["policy"] : json::value(policy_names.front());
    experiment.policy =
        static_cast<infer::Policy>(TRY(read_choice(policy, "policy", {policy_names.begin(), policy_names.end()})));
    total = experiment.total = TRY(read_count(body["total"], "the total"));
  }
  if (total >= 1 && total <= Lab::most_computations) return {};
  return fail_usage(fmt("a run cannot have {} computations", total),
                    fmt("Give it from 1 to {} in all.", Lab::most_computations));
}

Result<std::vector<std::string>> read_placements(const json::value& list) {
  std::vector<std::string> placements;
  if (list.is_null()) return placements;
  if (!list.is_array() || list.get_array().size() > most_placements ||
      !std::ranges::all_of(list.get_array(), &json::value::is_string)) {
    return fail_usage(fmt("`place` must be a list of up to {} strings", most_placements),
                      "Write each as PATTERN=DEVICE.");
  }
  for (const json::value& item : list.get_array()) placements.emplace_back(item.get_string());
  return placements;
}

}  // namespace

Result<Lab::Input> read_input(const Request& request, const infer::Feed& feed) {
  json::object body = TRY(request.object({"input", "threshold"}));
  return input_in(body, feed);
}

Result<Lab::Experiment> read_experiment(const Request& request, const infer::Feed& feed, Devices devices) {
  json::object body = TRY(request.object({"input", "threshold", "replication", "counts", "total", "policy", "place"}));
  Lab::Experiment experiment;
  TRY(read_shares(body, devices, experiment));
  if (const json::value* kind = body.if_contains("replication")) {
    experiment.in_graph =
        TRY(read_choice(*kind, "replication", {replication_names.begin(), replication_names.end()})) == 1;
  }
  experiment.placements = TRY(read_placements(body["place"]));
  if (!experiment.placements.empty() && !experiment.in_graph) {
    return fail_usage("nodes can move only within one graph", "Choose in-graph replication.");
  }
  experiment.input = TRY(input_in(body, feed));
  return experiment;
}

Result<uint32_t> read_device(const Request& request, Devices devices) {
  json::object body = TRY(request.object({"device"}));
  return find_device(body["device"], devices);
}

}  // namespace muster::web
