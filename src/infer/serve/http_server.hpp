#pragma once

#include <optional>

#include "base/http.hpp"
#include "base/loop.hpp"

namespace muster::infer {

constexpr uint64_t largest_request = 16 * mebibyte;

// All are called on the loop. Of a request's headers, only `authorization`, `host` and `origin` are given.
struct Site {
  using Respond = std::function<void(HttpResponse)>;

  // May answer before the body is read.
  std::function<std::optional<HttpResponse>(const HttpRequest& head)> screen;
  // The body lasts only for this call. `respond` is to be called once, then or later.
  std::function<void(const HttpRequest&, Respond)> answer;
  // The server's own refusals.
  std::function<HttpResponse(int status, std::string_view reason)> refusal;
};

struct OpenPort {
  Address address;                  // As bound: an IP address, and never port 0.
  std::function<void(Site)> serve;  // Callers wait until then.
  Loop::Watch watch;
};

// Plain HTTP/1.1, with connections kept alive. `check` may refuse the address before it is bound.
Result<OpenPort> open_http_port(Loop& loop, const Address& address,
                                const std::function<Result<>(bool is_loopback)>& check);

}  // namespace muster::infer
