#include "base/https.hpp"

#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/ssl.h>

#include <map>
#include <mutex>

namespace muster {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// The system's openssl.cnf is for its own library, and may name modules that a static binary cannot load.
void start_openssl() { OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr); }

const unsigned char* bytes_at(std::string_view data) { return reinterpret_cast<const unsigned char*>(data.data()); }

// Null at the end.
Owned<X509> take_certificate(std::string_view& data) {
  const unsigned char* next = bytes_at(data);
  Owned<X509> certificate(d2i_X509(nullptr, &next, static_cast<long>(data.size())), X509_free);
  data.remove_prefix(next - bytes_at(data));
  return certificate;
}

// Each is kept, as reading a distribution's authorities takes many times as long as a handshake.
SSL_CTX* context_for(const std::string& authorities) {
  static std::mutex mutex;
  static auto& contexts = *new std::map<std::string, SSL_CTX*>;
  const std::scoped_lock lock(mutex);
  SSL_CTX*& context = contexts[authorities];
  if (context != nullptr) return context;
  start_openssl();
  context = SSL_CTX_new(TLS_client_method());
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);  // HTTP knows the length of a reply.
  SSL_CTX_set_read_ahead(context, 1);
  SSL_CTX_set_default_read_buffer_len(context, 256 * kibibyte);
  X509_STORE* store = SSL_CTX_get_cert_store(context);
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);  // As in Java, a trusted certificate need not be a root.
  std::string_view rest = authorities;
  while (const auto certificate = take_certificate(rest)) X509_STORE_add_cert(store, certificate.get());
  return context;
}

std::string from_pem(std::string_view data) {
  const Owned<BIO> source(BIO_new_mem_buf(data.data(), static_cast<int>(data.size())), BIO_free_all);
  std::string found;
  unsigned char* bytes = nullptr;
  long size = 0;
  while (PEM_bytes_read_bio(&bytes, &size, nullptr, PEM_STRING_X509, source.get(), nullptr, nullptr) == 1) {
    found.append(reinterpret_cast<const char*>(bytes), size);
    OPENSSL_free(bytes);
  }
  return found;
}

// Java's older store holds its certificates in the clear, each after its type and a four-byte length.
std::string from_jks(std::string_view data) {
  constexpr std::string_view type{"\0\5X.509", 7};
  std::string found;
  for (size_t at = data.find(type); at != std::string_view::npos; at = data.find(type)) {
    data.remove_prefix(std::min(at + type.size() + 4, data.size()));
    const std::string_view start = data;
    if (take_certificate(data)) found += start.substr(0, start.size() - data.size());
  }
  return found;
}

std::string from_pkcs12(std::string_view data, const std::string& password) {
  const unsigned char* next = bytes_at(data);
  const Owned<PKCS12> store(d2i_PKCS12(nullptr, &next, static_cast<long>(data.size())), PKCS12_free);
  STACK_OF(X509)* certificates = nullptr;
  if (!store || PKCS12_parse(store.get(), password.c_str(), nullptr, nullptr, &certificates) != 1) return {};
  std::string found;
  while (const Owned<X509> certificate{sk_X509_pop(certificates), X509_free}) {
    unsigned char* bytes = nullptr;
    const int size = i2d_X509(certificate.get(), &bytes);
    found.append(reinterpret_cast<const char*>(bytes), std::max(size, 0));
    OPENSSL_free(bytes);
  }
  sk_X509_free(certificates);
  return found;
}

std::string certificates_in(std::string_view data, const std::string& password) {
  if (data.starts_with("\xFE\xED\xFE\xED")) return from_jks(data);
  if (data.contains("-----BEGIN")) return from_pem(data);
  if (std::string_view rest = data; take_certificate(rest)) return std::string(data);
  return from_pkcs12(data, password);
}

}  // namespace

Result<> start_https(Socket& socket, const std::string& authorities) {
  return socket.start_tls(context_for(authorities));
}

Result<std::string> read_authorities(const Path& file, const std::string& password) {
  start_openssl();
  std::string found = certificates_in(TRY(read_file(file)), password);
  if (found.empty()) return fail(fmt("found no certificate in {}, or it needs another password", file.native()));
  return found;
}

std::optional<Path> system_authorities() {
  // Debian's, Red Hat's, SUSE's and Alpine's.
  for (const auto* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (is_file(path)) return path;
  }
  return std::nullopt;
}

}  // namespace muster
