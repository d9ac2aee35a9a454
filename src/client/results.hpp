#pragma once

#include "bundle/merge.hpp"
#include "client/record.pb.h"

namespace muster {

// The folder or URL that the results last went to.
std::optional<Path> results_place(const Record& record);

// Of a job that has ended.
bool has_unfetched_results(const Record& record);

// `folder` may be a URL.
Result<Merged> fetch_results(const Record& record, Store& staging, const Path& folder);

// Removes the job's log, results and record. What was fetched stays.
Result<> remove_job(const Record& record, Store& staging);

// The job's cause of failure, with a word on any file that a task missed because it was not sent.
Cause explain_failure(const Record& record);

}  // namespace muster
