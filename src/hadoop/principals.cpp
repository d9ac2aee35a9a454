#include "hadoop/principals.hpp"

#include <fnmatch.h>
#include <netdb.h>

#include <array>

#include "base/text.hpp"
#include "hadoop/remote_error.hpp"

namespace muster::hadoop {
namespace {

// Looks the host up, and names the address that it finds. Hadoop runs on IPv4.
Result<std::string> name_address_of(const std::string& host, int flags) {
  const addrinfo wanted{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  std::array<char, NI_MAXHOST> name{};
  int code = ::getaddrinfo(host.c_str(), nullptr, &wanted, &found);
  if (code == 0) {
    code = ::getnameinfo(found->ai_addr, found->ai_addrlen, name.data(), name.size(), nullptr, 0, flags);
    ::freeaddrinfo(found);
  }
  if (code != 0) return fail(Error::Kind::unreachable, fmt("cannot look up {}: {}", host, ::gai_strerror(code)));
  return name.data();
}

}  // namespace

std::string principal_on(std::string principal, const std::string& host) {
  constexpr std::string_view mark = "/_HOST";
  if (const size_t at = principal.find(mark); at != std::string::npos) {
    principal.replace(at, mark.size(), "/" + to_lower(host));
  }
  return principal;
}

Result<std::string> check_server_principal(const RpcSecurity& security, const std::string& claim,
                                           const Address& server) {
  const std::string& configured = security.server_principal();
  const std::string expected = principal_on(configured, server.host);
  std::string claimed = claim + configured.substr(std::min(configured.find('@'), configured.size()));
  // The last is Hadoop's own rule, by which the files may name a server by an alias. It costs two look-ups.
  if (claimed == expected || ::fnmatch(security.server_pattern().c_str(), claimed.c_str(), 0) == 0 ||
      claimed == principal_on(configured, name_address_of(server.host, NI_NAMEREQD).value_or(server.host))) {
    return claimed;
  }
  return fail(fmt("{} says that it is {}, but the site files expect {}", server.text(), claim, expected),
              std::string(site_files_hint));
}

Result<std::string> numeric_address(const Address& server) {
  return Address{TRY(name_address_of(server.host, NI_NUMERICHOST)), server.port}.text();
}

}  // namespace muster::hadoop
