#pragma once

#include <functional>

#include "hadoop/webhdfs_reply.hpp"

// The second step of a WebHDFS transfer. A DataNode serves one request on each connection.
namespace muster::hadoop {

Result<std::string> download(const Redirect& from, Duration patience);

// While the DataNode's verdict is overdue, `is_stored` is asked whether there is any need to wait for it.
Result<> upload(const Redirect& to, std::string_view data, Duration patience, const std::function<bool()>& is_stored);

}  // namespace muster::hadoop
