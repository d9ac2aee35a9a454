// The commands that look at jobs and leave them as they are. Ctrl-C in these only detaches.
#include <algorithm>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/ending.hpp"
#include "cli/json.hpp"
#include "cli/live_view.hpp"
#include "cli/summary.hpp"
#include "cli/terminal.hpp"
#include "client/records.hpp"

namespace muster {
namespace {

constexpr size_t most_ended_listed = 20;
constexpr size_t longest_command_listed = 60;

Result<Record> named_record(const Invocation& invocation) {
  return find_record(invocation.operands.empty() ? "" : invocation.operands.front());
}

Result<std::optional<uint32_t>> chosen_task(const Settings& flags, const Job& job) {
  const Setting* given = flags.last("task");
  if (given == nullptr) return std::nullopt;
  std::vector<std::string> names;
  for (const Task& task : Gang(job).tasks) names.push_back(task.name());
  const auto found = std::ranges::find(names, given->text);
  if (found == names.end())
    return given->refuse(fmt("the job has no task `{}`", given->text), suggest(given->text, names));
  return found - names.begin();
}

std::vector<std::string> row_of(const Sighting& sighting) {
  const Job& job = sighting.record.job();
  const auto& status = sighting.status;
  std::string command = describe_command(job);
  if (command.size() > longest_command_listed)
    command = command.substr(0, command.rfind(' ', longest_command_listed)) + " ...";
  return {job.id(),
          status ? phase_name(status->phase()) : "unknown",
          job.cluster(),
          describe_roles(job),
          format_duration(std::chrono::floor<std::chrono::seconds>(unix_time() - Duration(job.submitted_ms())) +
                          std::chrono::seconds(1)) +
              " ago",
          status ? format_duration(elapsed(job, *status)) : "-",
          command};
}

}  // namespace

Result<int> perform_ps(const Invocation& invocation) {
  Records records = TRY(load_records());
  for (const Error& fault : records.faults) say(fault.message);
  std::vector<Sighting> jobs;
  size_t ended = 0;
  for (Record& record : records.readable) {
    Sighting job = sight(std::move(record));
    if (!job.record.has_ending() || ++ended <= most_ended_listed || invocation.flags.is_on("all"))
      jobs.push_back(std::move(job));
  }
  std::vector<std::vector<std::string>> rows{{"ID", "STATE", "ON", "GANG", "STARTED", "TIME", "COMMAND"}};
  for (const Sighting& job : jobs) rows.push_back(row_of(job));
  print(invocation.flags.is_on("json") ? jobs_json(jobs) : tabulate(rows));
  return 0;
}

Result<int> perform_status(const Invocation& invocation) {
  const Sighting job = sight(TRY(named_record(invocation)));
  if (!job.status) return Failure(job.status.error());
  print(invocation.flags.is_on("json") ? job_json(job) : describe_job(job.record, *job.status));
  return 0;
}

Result<int> perform_logs(const Invocation& invocation) {
  const Record record = TRY(named_record(invocation));
  Loop loop;
  LiveView view(loop, record.job(), {.only_task = TRY(chosen_task(invocation.flags, record.job()))});
  const auto follower = TRY(Follower::open(loop, record, view.handlers(true)));
  if (!invocation.flags.is_on("follow")) return follower->catch_up().transform([] { return 0; });
  TRY(follower->follow([&] { return view.is_closed(); }));
  if (has_ended(follower->status())) report_ending(follower->record());
  return 0;
}

Result<int> perform_wait(const Invocation& invocation) {
  const Record record = TRY(named_record(invocation));
  Loop loop;
  LiveView view(loop, record.job(), {.keeps_output_free = true});
  const auto follower = TRY(Follower::open(loop, record, view.handlers(false)));
  TRY(follower->follow([] { return false; }));
  const bool home = bring_home_once(*follower);
  if (invocation.flags.is_on("json")) print(job_json({follower->record(), follower->status()}));
  return report_ending(follower->record(), home);
}

Result<int> perform_fetch(const Invocation& invocation) {
  Loop loop;
  const auto follower = TRY(Follower::open(loop, TRY(named_record(invocation)), {}));
  TRY(follower->catch_up());
  const Job& job = follower->record().job();
  if (!has_ended(follower->status())) {
    return fail(fmt("job {} has not ended, and its files are still on the nodes", job.id()),
                fmt("`muster wait {0}` fetches them at the end; `muster stop {0}` does so now.", job.id()));
  }
  if (job.layout() == Job::IN_PLACE) {
    say(fmt("job {} ran in place, so its files are in {}", job.id(), job.folder()));
  } else if (follower->status().results().empty()) {
    say(fmt("job {} wrote no files", job.id()));
  } else {
    const Setting* given = invocation.flags.last("output-dir");
    TRY(bring_home(*follower, given != nullptr ? TRY(given->as_place(given->text)) : job.output_folder()));
  }
  return 0;
}

}  // namespace muster
