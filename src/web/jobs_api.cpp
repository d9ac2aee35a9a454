#include "web/jobs_api.hpp"

#include <boost/json/value.hpp>

#include "client/records.hpp"
#include "client/results.hpp"
#include "job/gang.hpp"
#include "web/job_story.hpp"
#include "web/result_files.hpp"

namespace muster::web {
namespace {

constexpr size_t clerk_count = 6;  // As many as a browser has connections.
constexpr Duration tidying_period = std::chrono::seconds(10);
constexpr Duration stop_patience = std::chrono::seconds(15);
constexpr size_t most_ended_listed = 200;
constexpr uint64_t largest_download = 256 * mebibyte;

Result<HttpResponse> list_jobs(JobBoard& board) {
  Records records = TRY(load_records());
  json::array jobs;
  json::array faults;
  size_t ended = 0;
  for (Record& record : records.readable) {
    if (record.has_ending() && ++ended > most_ended_listed) continue;
    const std::string gang = describe_roles(record.job());
    Sighting sighting = board.glance(std::move(record));
    if (sighting.status) sighting.status->clear_tasks();
    json::object job = as_json(sighting);
    job.erase("tasks");
    job["gang"] = gang;
    jobs.push_back(std::move(job));
  }
  for (const Error& fault : records.faults) faults.emplace_back(fault.message);
  return json_response({{"jobs", std::move(jobs)},
                        {"older", ended - std::min(ended, most_ended_listed)},
                        {"faults", std::move(faults)}});
}

Result<HttpResponse> stop_job(const Request& request, const Record& record) {
  json::object body = TRY(request.object({"force"}));
  if (!body["force"].is_null() && !body["force"].is_bool()) return fail_usage("`force` must be true or false");
  Loop loop;
  const auto follower = TRY(Follower::open(loop, record, {}));
  const bool at_once = body["force"] == true;
  follower->stop(at_once);
  bool is_late = false;
  const Loop::Watch patience = loop.after(stop_patience, [&] { is_late = true; });
  TRY(follower->follow(
      [&] { return is_late || follower->status().phase() >= (at_once ? Status::SAVING : Status::STOPPING); }));
  return json_response(as_json(Sighting{follower->record(), follower->status()}));
}

HttpResponse describe_results(const Record& record) {
  const ResultFiles found = list_results(record);
  json::array files;
  for (const auto& [path, size] : found.files) {
    files.push_back({{"path", path},
                     {"bytes", size},
                     {"is_fit_report", is_fit_report(path)},
                     {"is_too_large", size > largest_download}});
  }
  return json_response({{"folder", text_or_null(found.folder)},
                        {"in_place", record.job().layout() == Job::IN_PLACE},
                        {"unfetched", has_unfetched_results(record)},
                        {"partial", found.is_partial},
                        {"files", std::move(files)}});
}

Result<HttpResponse> fetch(const Record& record) {
  if (!has_unfetched_results(record)) return describe_results(record);
  Loop loop;
  const auto follower = TRY(Follower::open(loop, record, {}));
  TRY(fetch_results(record, follower->staging(), record.job().output_folder()));
  return describe_results(record);
}

// Only what is listed is served, so no path leads elsewhere.
Result<HttpResponse> download(const Request& request, const Record& record) {
  const std::string path = join(std::span(request.target.path).subspan(4), "/");
  const ResultFiles found = list_results(record);
  const auto file = std::ranges::find(found.files, path, &ResultFiles::File::path);
  if (file == found.files.end()) return fail(Error::Kind::absent, fmt("the job has no result `{}`", path));
  const Path whole = Path(found.folder) / path;
  if (file->size > largest_download) {
    return fail_usage(fmt("`{}` is over {}", path, format_size(largest_download)),
                      fmt("Copy it from {}.", whole.native()));
  }
  // A task wrote it, so it must never run as part of the page.
  return HttpResponse{200,
                      {{"content-type", is_fit_report(path) ? "image/svg+xml" : "application/octet-stream"},
                       {"content-disposition", "attachment"},
                       {"content-security-policy", "sandbox; default-src 'none'"}},
                      TRY(read_file(whole))};
}

}  // namespace

void JobsApi::answer(Request request, Respond respond) {
  if (clerks_.empty()) tidying_ = loop_.every(tidying_period, [this] { hand_over([this] { board_.tidy(); }); });
  while (clerks_.size() < clerk_count) clerks_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  hand_over([this, request = std::move(request), respond = std::move(respond)]() mutable {
    Result<HttpResponse> response;
    try {
      response = route(request);
    } catch (const std::exception& fault) {
      response = fail(fault.what());
    }
    // `respond` holds the connection, which only the loop may let go.
    loop_.post(
        [respond = std::move(respond), response = std::move(response)]() mutable { respond(std::move(response)); });
  });
}

void JobsApi::hand_over(std::function<void()> chore) {
  const std::scoped_lock lock(mutex_);
  chores_.push_back(std::move(chore));
  filled_.notify_one();
}

void JobsApi::work(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (!filled_.wait(lock, stop, [this] { return !chores_.empty(); })) return;
    const auto chore = std::move(chores_.front());
    chores_.pop_front();
    lock.unlock();
    chore();
  }
}

Result<HttpResponse> JobsApi::route(const Request& request) {
  if (request.is("GET", "jobs")) return list_jobs(board_);
  if (request.target.path.size() < 3 || request.part(1).empty()) return no_such_route(request);
  auto found = find_record(request.part(1));
  if (!found && found.error().kind == Error::Kind::usage) return fail(Error::Kind::absent, found.error().message);
  const Record record = TRY(found);
  if (request.is("POST", "jobs/*/stop")) return stop_job(request, record);
  if (request.is("POST", "jobs/*/fetch")) return fetch(record);
  if (request.is("GET", "jobs/*/results")) return describe_results(record);
  if (request.is("GET", "jobs/*/results/**")) return download(request, record);
  if (request.is("GET", "jobs/*")) return describe_job(*TRY(board_.study(record)));
  if (request.is("GET", "jobs/*/log")) return read_log(request, *TRY(board_.study(record)));
  if (request.is("GET", "jobs/*/usage")) return read_usage(request, *TRY(board_.study(record)));
  return no_such_route(request);
}

}  // namespace muster::web
