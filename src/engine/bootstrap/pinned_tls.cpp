#include "engine/bootstrap/pinned_tls.hpp"

#include <openssl/ssl.h>
#include <openssl/x509.h>

#include "base/crypto.hpp"

namespace muster::bootstrap {
namespace {

std::shared_ptr<ssl_ctx_st> make_context() {
  // The node's openssl.cnf may name modules that a static binary cannot load.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr);
  std::shared_ptr<ssl_ctx_st> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION);
  SSL_CTX_set_num_tickets(context.get(), 0);
  return context;
}

std::string fingerprint_of(const X509* certificate) {
  Digest digest{};
  X509_digest(certificate, EVP_sha256(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return to_hex(bytes_of(digest));
}

int is_pinned(X509_STORE_CTX* chain, void* fingerprint) {
  return fingerprint_of(X509_STORE_CTX_get0_cert(chain)) == *static_cast<const std::string*>(fingerprint) ? 1 : 0;
}

}  // namespace

Result<Identity> make_identity() {
  auto context = make_context();
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"),
                                                           EVP_PKEY_free);
  const std::unique_ptr<X509, void (*)(X509*)> certificate(X509_new(), X509_free);
  // Nobody reads the dates, but a certificate must have them.
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 0);
  if (!key || X509_set_pubkey(certificate.get(), key.get()) != 1 ||
      X509_sign(certificate.get(), key.get(), nullptr) <= 0 ||
      SSL_CTX_use_certificate(context.get(), certificate.get()) != 1 ||
      SSL_CTX_use_PrivateKey(context.get(), key.get()) != 1) {
    return fail("cannot make a TLS certificate");
  }
  return Identity{std::move(context), fingerprint_of(certificate.get())};
}

std::shared_ptr<ssl_ctx_st> trust_only(const std::string& fingerprint) {
  auto context = make_context();
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(context.get(), is_pinned, const_cast<std::string*>(&fingerprint));
  return context;
}

}  // namespace muster::bootstrap
