#include "fit/task/protocol.hpp"

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace muster::fit {
namespace {

namespace json = boost::json;

constexpr uint32_t most_headroom_percent = 50;

std::vector<Id> read_ids(const json::value& list) {
  std::vector<Id> ids;
  for (const json::value& item : list.as_array()) ids.push_back(item.to_number<Id>());
  return ids;
}

Graph read_graph(const json::value& source) {
  Graph graph;
  for (const json::value& item : source.at("buffers").as_array()) {
    graph.buffers.push_back(
        {item.at("size").to_number<uint64_t>(), item.at("pinned").as_bool(), item.at("result").as_bool()});
  }
  for (const json::value& item : source.at("operations").as_array()) {
    graph.operations.push_back({.name = std::string(item.at("name").as_string()),
                                .inputs = read_ids(item.at("inputs")),
                                .outputs = read_ids(item.at("outputs")),
                                .after = read_ids(item.at("after")),
                                .scratch = item.at("scratch").to_number<uint64_t>(),
                                .repeatable = item.at("repeatable").as_bool()});
  }
  return graph;
}

Measurements read_measurements(const json::value& source) {
  Measurements found;
  for (const json::value& item : source.at("seconds").as_array()) found.add_seconds(item.to_number<double>());
  for (const json::value& item : source.at("scratch").as_array()) found.add_scratch(item.to_number<uint64_t>());
  found.set_out_speed(source.at("out_speed").to_number<double>());
  found.set_in_speed(source.at("in_speed").to_number<double>());
  found.set_latency(source.at("latency").to_number<double>());
  found.set_burden(source.at("burden").to_number<double>());
  return found;
}

Actions read_actions(const json::value& list) {
  Actions actions;
  for (const json::value& pair : list.as_array()) {
    actions.push_back({static_cast<Action::Kind>(pair.at(0).to_number<uint8_t>() % 4), pair.at(1).to_number<Id>()});
  }
  return actions;
}

}  // namespace

Result<Request> parse_request(std::string_view text) try {
  const json::value source = json::parse(text);
  Request request{.graph = read_graph(source.at("graph")),
                  .identity = json::serialize(source.at("machine")) + json::serialize(source.at("graph")),
                  .held = source.at("held").to_number<uint64_t>(),
                  .budget = source.at("budget").to_number<uint64_t>(),
                  .headroom_percent = source.at("headroom_percent").to_number<uint32_t>(),
                  .pooled = source.at("pooled").as_bool()};
  request.graph.resident = source.at("resident").to_number<uint64_t>();
  if (!source.at("gpu_free").is_null()) request.gpu_free = source.at("gpu_free").to_number<uint64_t>();
  if (!source.at("measurements").is_null()) request.measurements = read_measurements(source.at("measurements"));
  if (!source.at("proposal").is_null()) request.proposal = read_actions(source.at("proposal"));
  if (request.headroom_percent > most_headroom_percent) return fail("the request asks for too much headroom");
  TRY(check_graph(request.graph));
  return request;
} catch (const std::exception& fault) {
  return fail(fmt("the request for a plan is malformed: {}", fault.what()));
}

Result<Problem> problem_of(const Request& request, const Measurements& measurements, uint64_t budget) {
  Problem problem{request.graph,
                  {measurements.out_speed(), measurements.in_speed(), measurements.latency(),
                   std::clamp(measurements.burden(), 0.0, 1.0)},
                  budget,
                  request.headroom_percent,
                  request.pooled};
  const int count = static_cast<int>(problem.graph.operations.size());
  const bool link_works = problem.link.out_speed >= 1 && problem.link.in_speed >= 1 && problem.link.latency >= 0;
  if (measurements.seconds_size() != count || measurements.scratch_size() != count || !link_works) {
    return fail("the measurements do not describe this step");
  }
  for (int index = 0; index < count; ++index) {
    Operation& operation = problem.graph.operations[index];
    operation.seconds = measurements.seconds(index);
    operation.scratch = std::max(operation.scratch, measurements.scratch(index));
  }
  TRY(check_graph(problem.graph));
  return problem;
}

std::string write_reply(uint64_t budget, const Plan* plan, std::string_view summary) {
  json::object reply{{"budget", budget}, {"summary", summary}};
  if (plan != nullptr) {
    json::array actions;
    for (const auto [kind, subject] : plan->actions) actions.push_back(json::array{std::to_underlying(kind), subject});
    reply["peak"] = plan->peak_after;
    reply["seconds"] = plan->after.seconds;
    reply["gates"] = json::array(plan->gates.begin(), plan->gates.end());
    reply["actions"] = std::move(actions);
  }
  return json::serialize(reply);
}

}  // namespace muster::fit
