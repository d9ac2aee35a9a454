#include "client/results.hpp"

#include "base/text.hpp"
#include "client/records.hpp"
#include "engine/engine.hpp"
#include "staging/hdfs_files.hpp"
#include "staging/job_files.hpp"

namespace muster {
namespace {

// As a whole path or the start of one, not as part of a longer name.
bool mentions(std::string_view text, std::string_view path) {
  const auto continues_name = [&](size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (size_t at = 0; (at = text.find(path, at)) != std::string_view::npos; ++at) {
    if ((at == 0 || !continues_name(at - 1)) && !continues_name(at + path.size())) return true;
  }
  return false;
}

Result<Merged> merge_anywhere(const Record& record, Store& staging, const Path& folder) {
  const auto contributions = contributions_to(record.ending());
  if (!is_url(folder.native())) return merge_results(contributions, staging, folder);
  const Job& job = record.job();
  Result<Staging::WebHdfs> place = job.output_hdfs();
  if (folder != job.output_folder()) place = find_engine(job.engine())->make_launcher()->find_in_hdfs(job, folder);
  return merge_into_hdfs(contributions, staging, TRY(place), temporary_name(client_cache_folder() / "results"));
}

}  // namespace

std::optional<Path> results_place(const Record& record) {
  const auto fetched = fetched_to(record.job().id());
  return !fetched && record.ending().delivered() ? record.job().output_folder() : fetched;
}

bool has_unfetched_results(const Record& record) {
  return record.ending().results_size() > 0 && !results_place(record);
}

Result<Merged> fetch_results(const Record& record, Store& staging, const Path& folder) {
  const std::string& id = record.job().id();
  auto merged = merge_anywhere(record, staging, folder);
  if (const auto before = results_place(record); before && is_absent(merged)) {
    return fail(fmt("the results of job {} are no longer in staging", id),
                fmt("They were fetched to {}.", before->native()));
  }
  if (!merged) {
    return fail(fmt("cannot fetch the results: {}", merged.error().message),
                fmt("They are kept in staging; try `muster fetch {} --output-dir DIR`.", id));
  }
  TRY(note_fetched(id, folder));
  // Without the mark they merely stay until the job is removed.
  std::ignore = JobFiles(staging, id).mark_fetched();
  return merged;
}

Result<> remove_job(const Record& record, Store& staging) {
  TRY(JobFiles(staging, record.job().id()).remove());
  return remove_record(record.job().id());
}

Cause explain_failure(const Record& record) {
  Cause cause = record.ending().cause();
  const std::string_view excerpt = cause.excerpt();
  const std::string_view last_line = excerpt.substr(excerpt.rfind('\n') + 1);
  for (const auto& item : record.left_out()) {
    const Path path = item.path();
    if (!mentions(last_line, item.path()) && !(path.extension() == ".py" && mentions(last_line, path.stem().native())))
      continue;
    cause.set_hint(fmt("{0} was not sent ({1}). Send it with --file {0}.", item.path(), item.reason()));
    break;
  }
  return cause;
}

}  // namespace muster
