#pragma once

#include <string>
#include <string_view>

#include "hadoop/connection.hpp"
#include "hadoop/security.pb.h"

// The client's side of SASL DIGEST-MD5 (RFC 2831).
namespace muster::hadoop {

struct DigestLogin {
  std::string user;
  std::string password;
  std::string uri;
  std::string client_nonce;
};

struct DigestAnswer {
  std::string response;
  std::string server_proof;    // What a server that knows the password sends back.
  std::unique_ptr<Seal> seal;  // Null for authentication alone.
};

Result<DigestAnswer> answer_digest_challenge(std::string_view challenge, const DigestLogin& login,
                                             const RpcSecurity& security);

}  // namespace muster::hadoop
