#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/socket.hpp"

namespace muster {

struct HttpRequest {
  std::string method = "GET";
  std::string target;  // The path and query, already escaped.
  std::map<std::string, std::string> headers;
  std::string_view body;
};

struct HttpResponse {
  int status = 0;
  std::map<std::string, std::string> headers;  // Names are in lower case.
  std::string body;
};

// Sends one request on an open connection and reads the whole reply. Faults in transport are `unreachable`.
Result<HttpResponse> http_exchange(Socket& socket, const HttpRequest& request);

}  // namespace muster
