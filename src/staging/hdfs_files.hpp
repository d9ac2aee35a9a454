#pragma once

#include <stop_token>

#include "bundle/merge.hpp"
#include "job/job.pb.h"
#include "staging/job_files.pb.h"

// The user's own files in HDFS: inputs and results, as plain files and not as bundles.
namespace muster {

Result<> check_hdfs_input(const Staging::WebHdfs& source);
Result<> check_hdfs_output(const Staging::WebHdfs& folder);

// A file, or a folder with all that is in it.
Result<> copy_from_hdfs(const Staging::WebHdfs& source, const Path& destination, const std::stop_token& stop);

// Like `merge_results`, by way of the missing folder `scratch`. HDFS has no links and allows no colon in a name. So a
// link to a file of the results becomes a copy, any other link a file that holds its target, and a colon becomes %3A.
Result<Merged> merge_into_hdfs(std::span<const Contribution> contributions, Store& store,
                               const Staging::WebHdfs& folder, const Path& scratch);

std::vector<Contribution> contributions_to(const Status& ending);

}  // namespace muster
