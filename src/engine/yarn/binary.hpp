#pragma once

#include "hadoop/cluster.hpp"
#include "hadoop/webhdfs.hpp"
#include "hadoop/yarn.pb.h"

// The running program, on its way to the nodes. NodeManagers cache it across jobs by its path and time, so it lies
// under the name of its contents, ROOT/bin/HASH, and is never written again.
namespace muster::yarn {

// Changes nothing. If the binary is not there yet, it has no time, and the folder is known to be writable.
Result<LocalResource> find_binary(hadoop::WebHdfs& hdfs, const hadoop::HdfsFolder& root);

// Uploads one that has no time yet, and fills that in.
Result<> stage_binary(hadoop::WebHdfs& hdfs, const std::string& root, LocalResource& binary);

}  // namespace muster::yarn
