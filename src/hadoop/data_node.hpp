#pragma once

#include <functional>

#include "hadoop/webhdfs_reply.hpp"

// The second step of a WebHDFS transfer. A DataNode serves one request on each connection.
namespace muster::hadoop {

// What is to be uploaded, which need not fit in memory.
struct Body {
  uint64_t size = 0;
  std::function<Result<std::string_view>(uint64_t offset)> piece_at;  // Each lasts until the next is asked for.

  static Body of(std::string_view data);
};

Result<std::string> download(Socket& socket, const std::string& target);

// While the DataNode's verdict is overdue, `is_stored` is asked whether there is any need to wait for it.
Result<> upload(Socket& socket, const std::string& target, const Body& body, Duration patience,
                const std::function<bool()>& is_stored);

}  // namespace muster::hadoop
