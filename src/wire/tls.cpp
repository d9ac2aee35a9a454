#include "wire/tls.hpp"

#include <openssl/ssl.h>

#include <algorithm>

namespace muster {
namespace {

// The context owns its key, since a connection can keep the context alive.
int key_slot() {
  static const int slot = SSL_CTX_get_ex_new_index(
      0, nullptr, nullptr, nullptr,
      [](void*, void* key, CRYPTO_EX_DATA*, int, long, void*) { delete static_cast<std::string*>(key); });
  return slot;
}

unsigned give_key(SSL* connection, unsigned char* out, unsigned room) {
  const auto* key = static_cast<const std::string*>(SSL_CTX_get_ex_data(SSL_get_SSL_CTX(connection), key_slot()));
  if (key->size() > room) return 0;
  std::ranges::copy(*key, out);
  return key->size();
}

unsigned accept_key(SSL* connection, const char* /*identity*/, unsigned char* out, unsigned room) {
  // OpenSSL takes no shared key on a server that verifies. This one has no certificate, so the key is the only way in.
  SSL_set_verify(connection, SSL_VERIFY_NONE, nullptr);
  return give_key(connection, out, room);
}

unsigned offer_key(SSL* connection, const char* /*hint*/, char* identity, unsigned identity_room, unsigned char* out,
                   unsigned room) {
  std::strncpy(identity, "muster", identity_room);
  return give_key(connection, out, room);
}

}  // namespace

Tls::Tls(const std::string& key) {
  // The node's openssl.cnf is for its own library, and may name modules that a static binary cannot load.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr);
  context_ = {SSL_CTX_new(TLS_method()), SSL_CTX_free};
  SSL_CTX_set_ex_data(context(), key_slot(), new std::string(key));
  SSL_CTX_set_min_proto_version(context(), TLS1_3_VERSION);
  SSL_CTX_set_ciphersuites(context(), "TLS_AES_128_GCM_SHA256");
  SSL_CTX_set_num_tickets(context(), 0);
  SSL_CTX_set_psk_client_callback(context(), offer_key);
  SSL_CTX_set_psk_server_callback(context(), accept_key);
  // With no authority trusted, this refuses a server that shows a certificate in place of the key.
  SSL_CTX_set_verify(context(), SSL_VERIFY_PEER, nullptr);
}

}  // namespace muster
