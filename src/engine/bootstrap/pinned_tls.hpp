#pragma once

#include <memory>
#include <string>

#include "base/error.hpp"

struct ssl_ctx_st;

// TLS 1.3 in which the client knows the SHA-256 of the server's certificate beforehand.
namespace muster::bootstrap {

struct Identity {
  std::shared_ptr<ssl_ctx_st> context;  // For accepting.
  std::string fingerprint;              // In hex.
};

// A new key, which never leaves this process.
Result<Identity> make_identity();

// A context for dialling that accepts this one certificate. `fingerprint` must outlive it.
std::shared_ptr<ssl_ctx_st> trust_only(const std::string& fingerprint);

}  // namespace muster::bootstrap
