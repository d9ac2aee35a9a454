#include "hadoop/digest_md5.hpp"

#include <algorithm>
#include <iomanip>
#include <map>
#include <sstream>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "hadoop/digest_seal.hpp"
#include "hadoop/protection.hpp"

namespace muster::hadoop {
namespace {

// NAME=VALUE or NAME="VALUE", between commas.
std::map<std::string, std::string> parse_directives(std::string_view challenge) {
  std::map<std::string, std::string> directives;
  std::istringstream stream{std::string(challenge)};
  for (std::string name, value, rest; std::getline(stream, name, '='); value.clear()) {
    if ((stream >> std::ws).peek() == '"') stream >> std::quoted(value);
    std::getline(stream, rest, ',');
    directives.emplace(to_lower(trim(name)), value.empty() ? std::string(trim(rest)) : value);
  }
  return directives;
}

bool lists(const std::string& list, std::string_view word) { return std::ranges::contains(split(list, ','), word); }

// A sum of Protection's bits.
unsigned usable_protections(const std::string& qualities, const std::string& ciphers) {
  unsigned offered = qualities.empty() ? AUTHENTICATION : 0;
  for (const ProtectionLevel& level : protection_levels()) {
    if (lists(qualities, level.quality)) offered |= level.protection;
  }
  return lists(ciphers, "3des") ? offered : offered & ~PRIVACY;
}

}  // namespace

Result<DigestAnswer> answer_digest_challenge(std::string_view challenge, const DigestLogin& login,
                                             const RpcSecurity& security) {
  auto directives = parse_directives(challenge);
  const std::string& realm = directives["realm"];
  const std::string& nonce = directives["nonce"];
  if (nonce.empty()) return fail("the server's DIGEST-MD5 challenge has no nonce");
  const ProtectionLevel level =
      TRY(choose_protection(security, usable_protections(directives["qop"], directives["cipher"])));
  const bool sealed = level.protection != AUTHENTICATION;
  const std::string secret = md5(fmt("{}:{}:{}", login.user, realm, login.password));
  const std::string key = md5(fmt("{}:{}:{}", secret, nonce, login.client_nonce));
  const auto proof = [&](std::string_view method) {
    const std::string request =
        to_hex(md5(fmt("{}:{}{}", method, login.uri, sealed ? ":" + std::string(32, '0') : "")));
    return to_hex(md5(fmt("{}:{}:00000001:{}:{}:{}", to_hex(key), nonce, login.client_nonce, level.quality, request)));
  };
  std::ostringstream response;
  response << "charset=utf-8,username=" << std::quoted(login.user) << ",realm=" << std::quoted(realm)
           << ",nonce=" << std::quoted(nonce) << ",nc=00000001,cnonce=" << std::quoted(login.client_nonce)
           << ",digest-uri=" << std::quoted(login.uri) << ",response=" << proof("AUTHENTICATE")
           << ",qop=" << level.quality;
  if (level.protection == PRIVACY) response << ",cipher=3des";
  return DigestAnswer{response.str(), "rspauth=" + proof(""),
                      sealed ? make_digest_seal(key, level.protection == PRIVACY, Side::client) : nullptr};
}

}  // namespace muster::hadoop
