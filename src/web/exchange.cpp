#include "web/exchange.hpp"

#include <boost/json/parse.hpp>

namespace muster::web {

bool Request::is(std::string_view wanted_method, std::string_view pattern) const {
  const auto parts = split(fmt("api/{}", pattern), '/');
  const std::span given = target.path;
  const bool has_more = parts.back() == "**" && given.size() > parts.size();
  const auto fits = [](const std::string& part, const std::string& name) {
    return part.starts_with('*') || part == name;
  };
  return method == wanted_method && std::ranges::equal(parts, has_more ? given.first(parts.size()) : given, fits);
}

std::string Request::text(const std::string& parameter) const {
  const auto found = target.query.find(parameter);
  return found == target.query.end() ? "" : found->second;
}

Result<std::optional<uint64_t>> Request::number(const std::string& parameter) const {
  const auto number = parse_number<uint64_t>(text(parameter));
  if (number || text(parameter).empty()) return number;
  return fail_usage(fmt("`{}` must be a whole number from 0 up", parameter));
}

Result<json::object> Request::object(std::initializer_list<std::string> known) const {
  json::error_code error;
  json::value value = json::parse(body.empty() ? std::string_view("{}") : body, error);
  if (error) return fail_usage("the body is not JSON: " + error.message());
  if (!value.is_object()) return fail_usage("the body is not a JSON object");
  for (const auto& member : value.get_object()) {
    const std::string key = member.key();
    if (!std::ranges::contains(known, key)) return fail_usage(fmt("there is no field `{}`", key), suggest(key, known));
  }
  return std::move(value.get_object());
}

HttpResponse json_response(const json::value& value, int status) {
  return {status, {{"content-type", "application/json"}}, line_of(value)};
}

HttpResponse error_response(const Error& error, int status) {
  using enum Error::Kind;
  if (status == 0)
    status = error.kind == usage ? 400 : error.kind == absent ? 404 : error.kind == unreachable ? 503 : 500;
  return json_response({{"error", error.message}, {"hint", text_or_null(error.hint)}}, status);
}

Failure no_such_route(const Request& request) {
  return fail(Error::Kind::absent, fmt("there is no {} /{}", request.method, join(request.target.path, "/")));
}

}  // namespace muster::web
