#include "base/socket.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.hpp"

namespace muster {
namespace {

std::string reason_for(int code) {
  if (code == 0) return "the connection was closed";
  return std::generic_category().message(code == EAGAIN ? ETIMEDOUT : code);
}

bool is_name(const std::string& host) {
  in_addr ignored{};
  return !host.contains(':') && ::inet_pton(AF_INET, host.c_str(), &ignored) != 1;
}

// Zero, or why not.
int connect_within(int fd, const addrinfo& address, Duration patience) {
  if (::connect(fd, address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS) return errno;
  pollfd watched{.fd = fd, .events = POLLOUT};
  if (TEMP_FAILURE_RETRY(::poll(&watched, 1, static_cast<int>(patience.count()))) == 0) return ETIMEDOUT;
  int code = 0;
  socklen_t size = sizeof code;
  ::getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &size);
  return code;
}

}  // namespace

Result<Address> Address::parse(std::string_view text, uint16_t default_port) {
  std::string_view host = trim(text);
  std::optional<uint16_t> port = default_port;
  if (const size_t colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']')) {
    port = parse_number<uint16_t>(host.substr(colon + 1));
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || port.value_or(0) == 0) return fail(fmt("`{}` is not a HOST:PORT address", text));
  return Address{std::string(host), *port};
}

std::string Address::text() const { return host.contains(':') ? fmt("[{}]:{}", host, port) : fmt("{}:{}", host, port); }

Result<Socket> Socket::connect(const Address& peer, Duration patience) {
  const auto unreachable = [&](std::string_view reason) {
    return fail(Error::Kind::unreachable, fmt("cannot connect to {}: {}", peer.text(), reason));
  };
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(peer.host.c_str(), std::to_string(peer.port).c_str(), &wanted, &found)) {
    return unreachable(::gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  int code = 0;
  for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
    Fd fd(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    code = fd ? connect_within(fd.get(), *address, patience) : errno;
    if (code != 0) continue;
    const int off = 0;
    const int on = 1;
    ::ioctl(fd.get(), FIONBIO, &off);
    ::setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    Socket socket(std::move(fd), peer);
    socket.set_patience(patience);
    return socket;
  }
  return unreachable(reason_for(code));
}

void Socket::set_patience(Duration patience) {
  const timeval limit{patience.count() / 1000, patience.count() % 1000 * 1000};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) ::setsockopt(fd_.get(), SOL_SOCKET, option, &limit, sizeof limit);
}

Failure Socket::broken(std::string_view action) const {
  const std::string reason = reason_for(errno);
  return fail(Error::Kind::unreachable, fmt("cannot {} {}: {}", action, peer_.text(), reason));
}

Result<> Socket::start_tls(ssl_ctx_st* context) {
  tls_ = {SSL_new(context), SSL_free};
  SSL_set_fd(tls_.get(), fd_.get());
  // Otherwise each record of 16 KB takes two reads.
  SSL_set_read_ahead(tls_.get(), 1);
  SSL_set_default_read_buffer_len(tls_.get(), 256 * kibibyte);
  SSL_set1_host(tls_.get(), peer_.host.c_str());
  if (is_name(peer_.host)) SSL_set_tlsext_host_name(tls_.get(), peer_.host.c_str());
  errno = 0;
  if (TEMP_FAILURE_RETRY(SSL_connect(tls_.get())) == 1) return {};
  const long verdict = SSL_get_verify_result(tls_.get());
  if (verdict == X509_V_OK) return broken("agree on TLS with");
  return fail(Error::Kind::unreachable,
              fmt("the certificate of {} is not trusted: {}", peer_.text(), X509_verify_cert_error_string(verdict)));
}

Result<> Socket::write(std::string_view data) {
  while (!data.empty()) {
    const int size = static_cast<int>(std::min(data.size(), gibibyte));
    errno = 0;
    const ssize_t count = TEMP_FAILURE_RETRY(tls_ ? SSL_write(tls_.get(), data.data(), size)
                                                  : ::send(fd_.get(), data.data(), size, MSG_NOSIGNAL));
    if (count <= 0) return broken("write to");
    data.remove_prefix(count);
  }
  return {};
}

Result<size_t> Socket::read_some(std::span<char> buffer) {
  const int size = static_cast<int>(std::min(buffer.size(), gibibyte));
  errno = 0;
  const ssize_t count =
      TEMP_FAILURE_RETRY(tls_ ? SSL_read(tls_.get(), buffer.data(), size) : ::read(fd_.get(), buffer.data(), size));
  if (count < 0) return broken("read from");
  return count;
}

Result<> Socket::read_exactly(std::span<char> buffer) {
  while (!buffer.empty()) {
    const size_t count = TRY(read_some(buffer));
    if (count == 0) return broken("read from");
    buffer = buffer.subspan(count);
  }
  return {};
}

}  // namespace muster
