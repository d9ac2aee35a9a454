#include "cli/json.hpp"

#include <boost/json/value.hpp>

#include "client/job_json.hpp"

namespace muster {

namespace json = boost::json;

std::string job_json(const Sighting& job, const Timings* timings) {
  json::object object = as_json(job);
  if (timings != nullptr) {
    json::array& steps = object["timings"].emplace_array();
    for (const auto& step : timings->steps()) {
      steps.push_back({{"step", step.name}, {"start_ms", step.start.count()}, {"end_ms", step.end.count()}});
    }
  }
  return line_of(std::move(object));
}

std::string jobs_json(std::span<const Sighting> jobs) {
  json::array list;
  for (const Sighting& job : jobs) list.emplace_back(as_json(job));
  return line_of(std::move(list));
}

std::string draft_json(const Draft& draft) {
  json::object object = as_json(draft.job);
  json::array& left_out = object["left_out"].emplace_array();
  for (const LeftOut& item : draft.code.left_out) {
    if (!item.routine) left_out.push_back({{"path", item.path}, {"reason", item.reason}});
  }
  object["notes"] = json::array(draft.notes.begin(), draft.notes.end());
  object["request"] = draft.request;
  return line_of(std::move(object));
}

std::string checks_json(std::span<const Check> checks) {
  json::array list;
  for (const auto& [subject, outcome] : checks) {
    list.push_back({{"subject", subject},
                    {"passed", outcome.has_value()},
                    {"message", outcome ? *outcome : outcome.error().message},
                    {"hint", text_or_null(outcome ? "" : outcome.error().hint)}});
  }
  return line_of(list);
}

std::string feed_json(const infer::Feed& feed, const Path& folder, std::string_view stamp) {
  const infer::Signature& signature = feed.signature();
  const auto describe_ports = [&](const std::vector<infer::Port>& ports) {
    json::array described;
    for (const infer::Port& port : ports) {
      const infer::Pattern row = signature.row_of(port);
      described.push_back({{"name", port.name},
                           {"type", infer::type_name(port.type)},
                           {"row", row ? json::array(row->begin(), row->end()) : json::value()}});
    }
    return described;
  };
  return line_of({{"folder", folder.native()},
                  {"stamp", stamp},
                  {"expectation", signature.expectation()},
                  {"inputs", describe_ports(signature.inputs)},
                  {"outputs", describe_ports(signature.outputs)}});
}

std::string usage_json(std::span<const StoreUsage> stores) {
  json::array list;
  for (const StoreUsage& store : stores)
    list.push_back({{"store", store.name}, {"place", store.place}, {"bytes", store.bytes}});
  return line_of(std::move(list));
}

}  // namespace muster
