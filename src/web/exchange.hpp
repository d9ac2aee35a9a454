#pragma once

#include "base/text.hpp"
#include "client/job_json.hpp"
#include "web/gate.hpp"

// The forms of the JSON API's requests and answers.
namespace muster::web {

namespace json = boost::json;

struct Request {
  std::string method;
  Target target;
  std::string body;

  // In `pattern`, which is the path below /api with slashes, `*` is any one part and a last `**` is one or more.
  bool is(std::string_view wanted_method, std::string_view pattern) const;
  const std::string& part(size_t place) const { return target.path.at(place + 1); }

  std::string text(const std::string& parameter) const;
  Result<std::optional<uint64_t>> number(const std::string& parameter) const;

  // An empty body is an empty object. Keys that are not `known` are refused.
  Result<json::object> object(std::initializer_list<std::string> known) const;
};

using Respond = std::function<void(Result<HttpResponse>)>;

HttpResponse json_response(const json::value& value, int status = 200);
HttpResponse error_response(const Error& error, int status = 0);  // By default, the status goes with its kind.

Failure no_such_route(const Request& request);

}  // namespace muster::web
