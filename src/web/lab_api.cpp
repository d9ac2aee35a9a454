#include "web/lab_api.hpp"

#include <boost/json/value.hpp>
#include <ranges>

#include "base/crypto.hpp"
#include "web/lab_json.hpp"

namespace muster::web {
namespace {

constexpr size_t most_runs = 12;

}  // namespace

void LabApi::answer(const Request& request, const Respond& respond) {
  if (const auto routed = route(request, respond); !routed) respond(Failure(routed.error()));
}

// Unless it fails, `respond` is called, now or later.
Result<> LabApi::route(const Request& request, const Respond& respond) {
  const Devices devices = lab_.look_at_devices();
  if (request.is("POST", "lab/runs")) return start_run(request, respond);
  if (request.is("GET", "lab")) {
    respond(describe_lab());
  } else if (request.is("GET", "lab/runs")) {
    respond(list_runs());
  } else if (request.is("DELETE", "lab/runs/*")) {
    runs_.erase(TRY(find_run(request)));
    respond(list_runs());
  } else if (request.is("GET", "lab/runs/*/graph")) {
    respond(json_response(graph_json(lab_.graph_of(runs_.at(TRY(find_run(request))).traces), devices)));
  } else if (request.is("POST", "lab/measure")) {
    lab_.measure(TRY(read_input(request, lab_.feed())),
                 [=, this](const Result<>& done) { respond(done.transform([&] { return describe_lab(); })); });
  } else if (request.is("POST", "lab/preview")) {
    lab_.preview(TRY(read_input(request, lab_.feed())), [=, this](const Result<infer::Lab::Preview>& done) {
      respond(done.transform(
          [&](const auto& preview) { return json_response(preview_json(preview, lab_.feed(), devices)); }));
    });
  } else if (request.is("POST", "lab/capture")) {
    lab_.capture(TRY(read_device(request, devices)), [=](const Result<std::string>& done) {
      respond(done.transform([](const std::string& file) { return json_response({{"b64", to_base64(file)}}); }));
    });
  } else {
    return no_such_route(request);
  }
  return {};
}

HttpResponse LabApi::describe_lab() {
  json::object lab = lab_json(lab_);
  lab["model"] = model_.native();
  return json_response(lab);
}

HttpResponse LabApi::list_runs() const {
  HttpResponse response = json_response(nullptr);
  response.body = "[" + join(runs_ | std::views::values | std::views::transform(&Run::json), ",") + "]";
  return response;
}

Result<> LabApi::start_run(const Request& request, const Respond& respond) {
  const Devices devices = lab_.look_at_devices();
  const auto experiment = TRY(read_experiment(request, lab_.feed(), devices));
  lab_.run(experiment, [=, this](Result<infer::Lab::Outcome> outcome) {
    if (!outcome) return respond(Failure(outcome.error()));
    json::object run = run_json(experiment, *outcome, lab_.feed(), devices);
    run["id"] = ++last_run_;
    HttpResponse response = json_response(run);
    runs_[last_run_] = {response.body, std::move(outcome->traces)};
    if (runs_.size() > most_runs) runs_.erase(runs_.begin());
    respond(std::move(response));
  });
  return {};
}

Result<uint64_t> LabApi::find_run(const Request& request) const {
  const uint64_t id = parse_number<uint64_t>(request.part(2)).value_or(0);
  if (runs_.contains(id)) return id;
  return fail(Error::Kind::absent, fmt("there is no run {}", request.part(2)),
              fmt("The latest {} are kept.", most_runs));
}

}  // namespace muster::web
