#include "web/gate.hpp"

#include <algorithm>
#include <array>
#include <boost/url/parse.hpp>

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace muster::web {
namespace {

// On any port, as a tunnel may lead here from another. Any other name may be a stranger's that resolves to loopback.
bool is_own_host(std::string_view host) {
  constexpr std::array<std::string_view, 3> names{"127.0.0.1", "localhost", "[::1]"};
  const size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && parse_number<uint16_t>(host.substr(colon + 1))) host = host.substr(0, colon);
  return std::ranges::contains(names, host);
}

}  // namespace

Result<Target> admit(const HttpRequest& head, std::string_view token) {
  const std::string host = to_lower(head.headers.at("host"));
  const std::string& origin = head.headers.at("origin");
  if (!is_own_host(host)) return fail("the page answers only as 127.0.0.1 or localhost");
  if (!origin.empty() && to_lower(origin) != "http://" + host) return fail("the request came from another site");
  const auto url = boost::urls::parse_origin_form(head.target);
  Target target;
  if (url) target.path.assign(url->segments().begin(), url->segments().end());
  // Comparing hashes takes a time that says nothing of the token.
  if (target.path.size() < 2 || sha256(target.path.front()) != sha256(token)) {
    return fail("the link lacks the token", "Open the whole link that Muster printed, up to its last slash.");
  }
  target.path.erase(target.path.begin());
  if (target.path.back().empty()) target.path.pop_back();
  for (const auto& parameter : url->params()) target.query[parameter.key] = parameter.value;
  return target;
}

}  // namespace muster::web
