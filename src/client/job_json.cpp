#include "client/job_json.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <boost/locale/encoding_utf.hpp>

#include "base/text.hpp"
#include "client/results.hpp"

namespace muster {

namespace json = boost::json;

namespace {

json::array describe_gpus(const Status::Task& task) {
  const auto if_known = [](bool known, uint64_t number) { return known ? json::value(number) : json::value(); };
  json::array gpus;
  for (const TaskGpu& gpu : task.gpus()) {
    gpus.push_back({{"uuid", gpu.uuid()},
                    {"name", gpu.name()},
                    {"share_percent", gpu.share()},
                    {"memory_bytes", if_known(gpu.memory() > 0, gpu.memory())},
                    {"memory_used_bytes", if_known(gpu.has_memory_used(), gpu.memory_used())},
                    {"busy_percent", if_known(gpu.has_busy_percent(), gpu.busy_percent())}});
  }
  return gpus;
}

void add_status(const Record& record, const Status& status, json::object& object) {
  object["state"] = phase_name(status.phase());
  object["detail"] = text_or_null(status.detail());
  object["attempt"] = status.attempt();
  object["elapsed_ms"] = elapsed(record.job(), status).count();
  object["exit_code"] = has_ended(status) ? json::value(status.exit_code()) : json::value();
  json::array& tasks = object["tasks"].emplace_array();
  for (const auto& task : status.tasks()) {
    const bool exited = task.state() == Status::Task::EXITED;
    tasks.push_back({{"name", task.name()},
                     {"host", text_or_null(task.host())},
                     {"state", state_name(task.state())},
                     {"gpus", describe_gpus(task)},
                     {"exit_code", exited ? json::value(task.exit_code()) : json::value()}});
  }
  object["cause"] = nullptr;
  if (!status.has_cause()) return;
  const Cause cause = explain_failure(record);
  object["cause"] = {{"message", cause.message()},
                     {"hint", text_or_null(cause.hint())},
                     {"task", text_or_null(cause.task())},
                     {"host", text_or_null(cause.host())},
                     {"excerpt", text_or_null(cause.excerpt())}};
}

}  // namespace

std::string phase_name(Status::Phase phase) { return to_lower(Status::Phase_Name(phase)); }

std::string state_name(Status::Task::State state) { return to_lower(Status::Task::State_Name(state)); }

Duration elapsed(const Job& job, const Status& status) {
  const Duration end = has_ended(status) ? Duration(status.ended_ms()) : unix_time();
  // The end is by the coordinator's clock.
  return std::max(end - Duration(job.submitted_ms()), Duration::zero());
}

std::string line_of(const json::value& value) {
  return boost::locale::conv::utf_to_utf<char>(json::serialize(value)) + "\n";
}

json::value text_or_null(const std::string& text) { return text.empty() ? json::value() : json::value(text); }

json::object as_json(const Job& job) {
  json::object roles;
  for (const Role& role : job.roles()) {
    const uint64_t memory = role.resources().memory();
    roles[role.name()] = {{"count", role.count()},
                          {"cpus", role.resources().cpus()},
                          {"gpus", role.resources().gpus()},
                          {"memory_bytes", memory == 0 ? json::value() : json::value(memory)}};
  }
  json::array variables;
  for (const Variable& variable : job.variables()) variables.emplace_back(variable.name());
  return {{"on", job.cluster()},
          {"engine", job.engine()},
          {"command", json::array(job.command().begin(), job.command().end())},
          {"folder", job.folder()},
          {"python", text_or_null(job.python())},
          {"roles", std::move(roles)},
          {"variables", std::move(variables)}};
}

json::object as_json(const Sighting& sighting) {
  const Job& job = sighting.record.job();
  json::object object{{"id", job.id()}, {"handle", sighting.record.handle()}, {"submitted_ms", job.submitted_ms()}};
  for (auto& entry : as_json(job)) object.insert(std::move(entry));
  object["results"] =
      text_or_null(job.layout() == Job::IN_PLACE ? job.folder() : results_place(sighting.record).value_or("").native());
  if (sighting.status) {
    add_status(sighting.record, *sighting.status, object);
  } else {
    object["state"] = "unknown";
    object["detail"] = sighting.status.error().message;
  }
  return object;
}

}  // namespace muster
