#include "engine/bootstrap/server.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <mutex>
#include <thread>

#include "base/loop.hpp"
#include "engine/bootstrap/pinned_tls.hpp"
#include "engine/bootstrap/tokens.hpp"

namespace muster::bootstrap {
namespace {

namespace asio = boost::asio;
using asio::use_awaitable;
using Tcp = asio::ip::tcp;
using namespace std::chrono_literals;

constexpr Duration greeting_patience = 10s;
constexpr Duration download_patience = 5min;
constexpr Duration accept_pause = 100ms;
constexpr size_t longest_request = 8 * kibibyte;
constexpr char tls_handshake = 22;  // The first byte of a TLS connection.

// This is the running binary even after an upgrade has replaced its file. It stays mapped for good.
Result<std::string_view> map_running_program() {
  const Fd file = TRY(open_file("/proc/self/exe", O_RDONLY));
  const auto size = static_cast<size_t>(::lseek(file.get(), 0, SEEK_END));
  const void* bytes = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (bytes == MAP_FAILED) return fail_errno("read", "Muster's own binary");
  return std::string_view(static_cast<const char*>(bytes), size);
}

// In the family of the announced host. A name is taken to have an IPv4 address.
Tcp::acceptor open_port(asio::io_context& context, const std::string& host) {
  if (!host.contains(':')) return {context, {Tcp::v4(), 0}};
  return {context, {Tcp::v6(), 0}};
}

class AsioServer final : public Server {
 public:
  AsioServer(const std::string& host, std::string_view program, Identity identity)
      : program_(program),
        identity_(std::move(identity)),
        acceptor_(open_port(context_, host)),
        address_{host, acceptor_.local_endpoint().port()} {
    binary_.sha256 = to_hex(bytes_of(sha256(program_)));
    binary_.url = fmt("http://{}{}", address_.text(), target());
    asio::co_spawn(context_, accept(), asio::detached);
    thread_ = std::jthread([this] { context_.run(); });
  }
  ~AsioServer() override { context_.stop(); }

  const Address& address() const override { return address_; }
  const Download& binary() const override { return binary_; }

  Voucher issue(std::string secret, Duration lifetime) override {
    Voucher voucher{to_hex(random_bytes(token_size / 2)), identity_.fingerprint, address_};
    const std::lock_guard lock(mutex_);
    tokens_.add(voucher.token, std::move(secret), steady_time() + lifetime);
    return voucher;
  }

  void revoke(const Voucher& voucher) override {
    const std::lock_guard lock(mutex_);
    tokens_.revoke(voucher.token);
  }

 private:
  std::string target() const { return fmt("/{}/muster", binary_.sha256); }

  asio::awaitable<void> accept() {
    for (asio::steady_timer pause(context_);;) {
      const auto socket = std::make_shared<Tcp::socket>(context_);
      try {
        co_await acceptor_.async_accept(*socket, use_awaitable);
        asio::co_spawn(context_, serve(socket), asio::detached);
        continue;
      } catch (const boost::system::system_error&) {
        pause.expires_after(accept_pause);  // Most likely out of descriptors, until some connection ends.
      }
      co_await pause.async_wait(use_awaitable);
    }
  }

  asio::awaitable<void> serve(std::shared_ptr<Tcp::socket> socket) {
    asio::steady_timer deadline(context_);
    const auto allow = [&](Duration patience) {
      deadline.expires_after(patience);
      deadline.async_wait([socket](boost::system::error_code cancelled) {
        if (!cancelled) socket->close();
      });
    };
    allow(greeting_patience);
    socket->set_option(Tcp::no_delay(true));
    char first = 0;
    co_await socket->async_receive(asio::buffer(&first, 1), Tcp::socket::message_peek, use_awaitable);
    if (first == tls_handshake) co_return co_await exchange_token(*socket);

    std::string request;
    co_await asio::async_read_until(*socket, asio::dynamic_buffer(request, longest_request), "\r\n\r\n", use_awaitable);
    allow(download_patience);
    const bool found = request.starts_with(fmt("GET {} ", target()));
    const std::string_view body = found ? program_ : "";
    const std::string head = fmt("HTTP/1.1 {}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                                 found ? "200 OK" : "404 Not Found", body.size());
    co_await asio::async_write(*socket, asio::buffer(head), use_awaitable);
    co_await asio::async_write(*socket, asio::buffer(body), use_awaitable);
  }

  asio::awaitable<void> exchange_token(Tcp::socket& socket) {
    asio::ssl::stream<Tcp::socket&> stream(socket, SSL_new(identity_.context.get()));
    co_await stream.async_handshake(asio::ssl::stream_base::server, use_awaitable);
    std::string token(token_size, '\0');
    co_await asio::async_read(stream, asio::buffer(token), use_awaitable);
    const std::string reply = answer(token);
    co_await asio::async_write(stream, asio::buffer(reply), use_awaitable);
  }

  std::string answer(std::string_view token) {
    const std::lock_guard lock(mutex_);
    const auto [verdict, secret] = tokens_.redeem(token, steady_time());
    return fmt("{}{:0{}}{}", static_cast<char>(verdict), secret.size(), length_digits, secret);
  }

  std::string_view program_;
  Identity identity_;
  Download binary_;
  std::mutex mutex_;
  Tokens tokens_;
  asio::io_context context_;
  Tcp::acceptor acceptor_;
  Address address_;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::start(const std::string& host) try {
  const std::string_view program = TRY(map_running_program());
  Identity identity = TRY(make_identity());
  return std::make_unique<AsioServer>(host, program, std::move(identity));
} catch (const boost::system::system_error& error) {
  return fail(fmt("cannot listen on a port: {}", error.code().message()));
}

}  // namespace muster::bootstrap
