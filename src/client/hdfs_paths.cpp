#include "client/hdfs_paths.hpp"

#include "base/text.hpp"
#include "hadoop/security.pb.h"
#include "staging/hdfs_files.hpp"

namespace muster {
namespace {

bool needs_token(const Staging::WebHdfs& place) {
  hadoop::WebAccess access;
  return access.ParseFromString(place.access()) && access.has_kerberos();
}

template <class T>
Result<T> blame(std::string_view option, const std::string& url, Result<T> result, const std::string& hint = {}) {
  if (result) return result;
  const Error& error = result.error();
  const std::string message = fmt("{} {}: {}", option, url, error.message);
  if (error.kind == Error::Kind::unreachable) return fail(error.kind, message, error.hint);
  return fail_usage(message, hint.empty() ? error.hint : hint);
}

}  // namespace

Result<> settle_hdfs_paths(Job& job, Launcher& launcher, const Launcher::Plan& plan) {
  const bool nodes_log_in = plan.carries_hdfs_tokens || !find_engine(job.engine())->remote;
  for (Placement& file : *job.mutable_files()) {
    if (!is_url(file.source())) continue;
    *file.mutable_hdfs() = TRY(blame("--file", file.source(), launcher.find_in_hdfs(job, file.source())));
    if (needs_token(file.hdfs()) && !nodes_log_in) {
      return fail_usage(fmt("--file {}: that HDFS demands Kerberos, and {} gives its nodes no token for it",
                            file.source(), job.cluster()),
                        "Copy it to a disk first, and give --file that copy.");
    }
    TRY(blame("--file", file.source(), check_hdfs_input(file.hdfs()),
              "Check its path and its permissions with `hdfs dfs -ls`."));
  }
  const std::string& output = job.output_folder();
  if (!is_url(output)) return {};
  *job.mutable_output_hdfs() = TRY(blame("--output-dir", output, launcher.find_in_hdfs(job, output)));
  return blame("--output-dir", output, check_hdfs_output(job.output_hdfs()), "Choose a folder that you may write.");
}

}  // namespace muster
