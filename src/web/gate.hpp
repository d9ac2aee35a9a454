#pragma once

#include <vector>

#include "base/http.hpp"

// Who may see the page, and what they asked for.
namespace muster::web {

// A request's target below the token, decoded.
struct Target {
  std::vector<std::string> path;  // Empty for the page itself.
  std::map<std::string, std::string> query;
};

// The token is the first part of every path. Unlike a cookie, that is not sent to other ports of this machine, and
// another site cannot have the browser add it. `head` has the headers `host` and `origin`.
Result<Target> admit(const HttpRequest& head, std::string_view token);

}  // namespace muster::web
