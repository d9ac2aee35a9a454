#pragma once

#include <functional>

#include "hadoop/webhdfs_reply.hpp"

// The second step of a WebHDFS transfer. A DataNode serves one request on each connection.
namespace muster::hadoop {

Result<std::string> download(Socket& socket, const std::string& target);

// While the DataNode's verdict is overdue, `is_stored` is asked whether there is any need to wait for it.
Result<> upload(Socket& socket, const std::string& target, std::string_view data, Duration patience,
                const std::function<bool()>& is_stored);

}  // namespace muster::hadoop
