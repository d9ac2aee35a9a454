#include "web/job_story.hpp"

#include <boost/json/value.hpp>
#include <cmath>

#include "job/gang.hpp"

namespace muster::web {
namespace {

using Story = JobWatch::Story;

constexpr uint64_t usual_lines = 100;
constexpr uint64_t most_lines_at_once = 1000;
constexpr size_t longest_line = 4 * kibibyte;

Result<std::optional<uint32_t>> chosen_task(const Request& request, const Gang& gang) {
  const std::string name = request.text("task");
  if (name.empty()) return std::nullopt;
  const auto found = std::ranges::find(gang.tasks, name, &Task::name);
  if (found == gang.tasks.end()) return fail(Error::Kind::absent, fmt("the job has no task `{}`", name));
  return found - gang.tasks.begin();
}

// The job is queued from its submission, by the client's clock. The other times are the coordinator's.
json::array phases_json(const Sighting& job, std::span<const Log::Turn> turns) {
  const int64_t origin = job.record.job().submitted_ms();
  json::array phases;
  Status::Phase phase = Status::QUEUED;
  int64_t start = 0;
  const auto close = [&](int64_t end) {
    end = std::max(start, end);
    phases.push_back({{"phase", phase_name(phase)}, {"start_ms", start}, {"end_ms", end}});
    start = end;
  };
  for (const Log::Turn& turn : turns) {
    close(turn.at_ms() - origin);
    phase = turn.phase();
  }
  if (job.status && (!turns.empty() || job.status->phase() == Status::QUEUED))
    close(elapsed(job.record.job(), *job.status).count());
  return phases;
}

}  // namespace

HttpResponse describe_job(JobWatch& watch) {
  const Sighting sighting = watch.sighting();
  json::object job = as_json(sighting);
  job["gang"] = describe_roles(sighting.record.job());
  if (!job.contains("tasks")) job["tasks"].emplace_array();
  watch.read([&](const Story& story) {
    job["phases"] = phases_json(sighting, story.turns);
    for (uint32_t number = 0; json::value& value : job["tasks"].get_array()) {
      json::object& task = value.get_object();
      const bool runs = task["state"] == "running";
      const auto* usage = runs ? story.usage.latest(number) : nullptr;
      const auto bar = story.unfinished.find(number++);
      task["cpu_percent"] = usage != nullptr ? json::value(std::llround(usage->cpu_percent)) : json::value();
      task["memory_bytes"] = usage != nullptr ? json::value(usage->memory) : json::value();
      task["progress"] = text_or_null(runs && bar != story.unfinished.end() ? bar->second.substr(0, longest_line) : "");
    }
  });
  return json_response(job);
}

Result<HttpResponse> read_log(const Request& request, JobWatch& watch) {
  const Gang gang(watch.sighting().record.job());
  const LogIndex::Filter filter{TRY(chosen_task(request, gang)), request.text("search")};
  const auto first = TRY(request.number("first"));
  const uint64_t count = TRY(request.number("count")).value_or(usual_lines);
  if (count > most_lines_at_once) return fail_usage(fmt("`count` can be at most {}", most_lines_at_once));
  json::object answer;
  const auto window = TRY(watch.read([&](Story& story) {
    answer = {{"loading", !story.is_caught_up && !story.fault},
              {"fault", text_or_null(story.fault ? story.fault->message : "")},
              {"truncated", story.lines.size() == LogIndex::most_lines}};
    return story.lines.read(filter, first, count);
  }));
  answer["total"] = window.total;
  answer["first"] = window.first;
  json::array& lines = answer["lines"].emplace_array();
  for (const auto& [number, kind, task, text] : window.lines) {
    lines.push_back(
        {{"number", number + 1},
         {"task", text_or_null(kind == Log::Line::NOTE || task >= gang.tasks.size() ? "" : gang.tasks[task].name())},
         {"kind", to_lower(Log::Line::Kind_Name(kind))},
         {"text", text.size() > longest_line ? text.substr(0, longest_line) + " ..." : text}});
  }
  return json_response(answer);
}

Result<HttpResponse> read_usage(const Request& request, JobWatch& watch) {
  const auto task = TRY(chosen_task(request, Gang(watch.sighting().record.job())));
  json::array points;
  for (const auto& point : watch.read([&](const Story& story) { return story.usage.series(task); })) {
    points.push_back({{"at_ms", point.at_ms},
                      {"cpu_percent", std::llround(point.cpu_percent)},
                      {"memory_bytes", point.memory},
                      {"gpu_busy_percent",
                       point.gpu_busy_percent ? json::value(std::llround(*point.gpu_busy_percent)) : json::value()},
                      {"gpu_memory_bytes", point.gpu_memory ? json::value(*point.gpu_memory) : json::value()}});
  }
  return json_response(points);
}

}  // namespace muster::web
