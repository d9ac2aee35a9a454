// The commands that end and remove jobs. They never guess among several.
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/ending.hpp"
#include "cli/live_view.hpp"
#include "cli/terminal.hpp"
#include "client/records.hpp"
#include "client/results.hpp"

namespace muster {
namespace {

// Those named; with no names, the only job that `qualifies`.
Result<std::vector<Record>> chosen_records(const Invocation& invocation, std::string_view kind,
                                           bool (*qualifies)(const Record&)) {
  std::vector<Record> records;
  for (const auto& id : invocation.operands) {
    if (id.empty()) return fail_usage("a job's id cannot be empty");
    records.push_back(TRY(find_record(id)));
  }
  if (!records.empty()) return records;
  std::vector<std::string> ids;
  for (Record& record : TRY(load_records()).readable) {
    if (!qualifies(record)) continue;
    ids.push_back(record.job().id());
    records.push_back(std::move(record));
  }
  if (records.empty()) return fail_usage(fmt("there is no {}", kind), "`muster ps` lists the jobs.");
  if (records.size() > 1)
    return fail_usage(fmt("there are {}: {}", count_of(ids.size(), kind), join(ids, ", ")), "Name the ones you mean.");
  return records;
}

Result<> stop_job(const Record& record, bool at_once) {
  Loop loop;
  LiveView view(loop, record.job(), {.keeps_output_free = true});
  const auto follower = TRY(Follower::open(loop, record, view.handlers(false)));
  follower->stop(at_once);
  TRY(follower->follow([] { return false; }));
  if (has_unfetched_results(follower->record())) TRY(bring_home(*follower, record.job().output_folder()));
  report_ending(follower->record());
  return {};
}

Result<> remove(const Record& record, bool force) {
  const std::string& id = record.job().id();
  Loop loop;
  const auto follower = TRY(Follower::open(loop, record, {}));
  if (force) follower->stop(true);
  TRY(force ? follower->follow([] { return false; }) : follower->catch_up());
  if (!has_ended(follower->status())) {
    return fail(fmt("job {} has not ended", id), fmt("Run `muster stop {}` first, or add --force.", id));
  }
  if (!force && has_unfetched_results(follower->record())) {
    return fail(fmt("the results of job {} were never fetched", id),
                fmt("Run `muster fetch {}` first, or add --force to drop them.", id));
  }
  TRY(remove_job(follower->record(), follower->staging()));
  say(fmt("removed job {}", id));
  return {};
}

// One job's trouble does not spare the others.
int apply(const std::vector<Record>& records, bool force, Result<> (*action)(const Record&, bool)) {
  int code = 0;
  for (const Record& record : records) {
    if (const auto done = action(record, force); !done) {
      complain(done.error());
      code = exit_code::own_fault;
    }
  }
  return code;
}

}  // namespace

Result<int> perform_stop(const Invocation& invocation) {
  const auto is_running = [](const Record& record) { return !sight(record).record.has_ending(); };
  return apply(TRY(chosen_records(invocation, "running job", is_running)), invocation.flags.is_on("force"), stop_job);
}

Result<int> perform_rm(const Invocation& invocation) {
  const auto any = [](const Record&) { return true; };
  return apply(TRY(chosen_records(invocation, "job", any)), invocation.flags.is_on("force"), remove);
}

}  // namespace muster
