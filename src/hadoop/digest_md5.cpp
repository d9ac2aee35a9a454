#include "hadoop/digest_md5.hpp"

// The direct call skips OpenSSL 3's provider start-up.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>

#include <algorithm>
#include <iomanip>
#include <map>
#include <sstream>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "hadoop/remote_error.hpp"

namespace muster::hadoop {
namespace {

std::string md5(std::string_view data) {
  std::string digest(MD5_DIGEST_LENGTH, '\0');
  MD5_CTX state;
  MD5_Init(&state);
  MD5_Update(&state, data.data(), data.size());
  MD5_Final(reinterpret_cast<unsigned char*>(digest.data()), &state);
  return digest;
}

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

}  // namespace

Result<DigestAnswer> answer_digest_challenge(std::string_view challenge, const DigestLogin& login) {
  auto directives = parse_directives(challenge);
  const std::string& realm = directives["realm"];
  const std::string& nonce = directives["nonce"];
  if (nonce.empty()) return fail("the server's DIGEST-MD5 challenge has no nonce");
  if (const auto& offered = directives["qop"];
      !offered.empty() && !std::ranges::contains(split(offered, ','), "auth")) {
    return fail(fmt("the server demands protected RPC ({})", offered), std::string(secure_cluster_hint));
  }
  const std::string secret = md5(fmt("{}:{}:{}", login.user, realm, login.password));
  const std::string session = to_hex(md5(fmt("{}:{}:{}", secret, nonce, login.client_nonce)));
  const auto proof = [&](std::string_view method) {
    const std::string request = to_hex(md5(fmt("{}:{}", method, login.uri)));
    return to_hex(md5(fmt("{}:{}:00000001:{}:auth:{}", session, nonce, login.client_nonce, request)));
  };
  std::ostringstream response;
  response << "charset=utf-8,username=" << std::quoted(login.user) << ",realm=" << std::quoted(realm)
           << ",nonce=" << std::quoted(nonce) << ",nc=00000001,cnonce=" << std::quoted(login.client_nonce)
           << ",digest-uri=" << std::quoted(login.uri) << ",response=" << proof("AUTHENTICATE") << ",qop=auth";
  return DigestAnswer{response.str(), "rspauth=" + proof("")};
}

}  // namespace muster::hadoop
