#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/http.hpp"
#include "base/store.hpp"

// The formats of WebHDFS: its URLs and its JSON.
namespace muster::hadoop {

// A site can demand this header on writes, against requests forged through a browser.
constexpr auto forgery_guard = "X-XSRF-HEADER";

// For a path or a value in a query. Slashes stay.
std::string escape_for_url(std::string_view text);

struct Redirect {
  Address server;
  std::string target;
};

// It must keep to the scheme of the request.
Result<Redirect> parse_redirect(const HttpResponse& response, bool https);

// The error that a reply holds, if it is one.
Result<> check_reply(const HttpResponse& response, const Address& server);

// The string at a JSON pointer.
Result<std::string> parse_text(std::string_view body, std::string_view pointer);

// The one entry of a GETFILESTATUS, or all those of a LISTSTATUS.
Result<std::vector<Store::Entry>> parse_statuses(std::string_view body);

}  // namespace muster::hadoop
