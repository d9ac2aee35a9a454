// Beast takes long to compile, so all of its asynchronous use is in this one file.
#include "wire/link.hpp"

#include <netinet/tcp.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/ssl.hpp>
#include <boost/beast/websocket.hpp>
#include <deque>

#include "base/text.hpp"

namespace muster {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::use_awaitable;
using Tcp = asio::ip::tcp;
using WebSocket = beast::websocket::stream<beast::ssl_stream<beast::tcp_stream>, false>;
using namespace std::chrono_literals;

constexpr auto greeting_patience = 10s;
constexpr auto transfer_patience = 10min;
constexpr auto silence_patience = 12s;  // A ping goes out after half of it.
constexpr uint64_t largest_message = 64 * mebibyte;
constexpr uint64_t largest_body = 256 * mebibyte;
constexpr size_t answering_threads = 4;

std::string text_of(const asio::ip::address& address) {
  if (!address.is_v6() || !address.to_v6().is_v4_mapped()) return address.to_string();
  return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).to_string();
}

asio::ssl::context share(const Tls& tls) {
  SSL_CTX_up_ref(tls.context());
  return asio::ssl::context(tls.context());
}

// Shared between a link and the operations in flight on it.
struct Connection {
  Connection(Tcp::socket socket, asio::ssl::context& tls) : stream(std::move(socket), tls) {
    stream.binary(true);
    stream.auto_fragment(false);
    stream.read_message_max(largest_message);
    stream.write_buffer_bytes(64 * kibibyte);
  }

  beast::tcp_stream& tcp() { return beast::get_lowest_layer(stream); }

  asio::awaitable<void> secure(asio::ssl::stream_base::handshake_type side) {
    tcp().socket().set_option(Tcp::no_delay(true));
    local = text_of(tcp().socket().local_endpoint().address());
    remote = text_of(tcp().socket().remote_endpoint().address());
    tcp().expires_after(greeting_patience);
    co_await stream.next_layer().async_handshake(side, use_awaitable);
  }

  void watch_for_silence() {
    tcp().expires_never();
    stream.set_option(beast::websocket::stream_base::timeout{greeting_patience, silence_patience, true});
  }

  void close() {
    open = false;
    tcp().close();
  }

  WebSocket stream;
  std::string local;
  std::string remote;
  Link::Handlers handlers;
  std::deque<std::string> outbox;
  bool open = true;
};

asio::awaitable<void> read_messages(std::shared_ptr<Connection> connection) {
  beast::flat_buffer buffer;
  while (connection->open) {
    co_await connection->stream.async_read(buffer, use_awaitable);
    if (connection->open) connection->handlers.received(beast::buffers_to_string(buffer.data()));
    buffer.clear();
  }
}

asio::awaitable<void> write_messages(std::shared_ptr<Connection> connection) {
  while (!connection->outbox.empty()) {
    co_await connection->stream.async_write(asio::buffer(connection->outbox.front()), use_awaitable);
    connection->outbox.pop_front();
  }
  if (connection->open) connection->handlers.drained();
}

class WebSocketLink final : public Link {
 public:
  explicit WebSocketLink(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}
  ~WebSocketLink() override { connection_->close(); }

  void start(Handlers handlers) override {
    connection_->handlers = std::move(handlers);
    launch(read_messages(connection_));
  }

  void send(std::string message) override {
    connection_->outbox.push_back(std::move(message));
    if (connection_->outbox.size() == 1) launch(write_messages(connection_));
  }

  bool is_drained() const override { return connection_->outbox.empty(); }
  std::string local_address() const override { return connection_->local; }
  std::string remote_address() const override { return connection_->remote; }

 private:
  void launch(asio::awaitable<void> work) {
    asio::co_spawn(connection_->stream.get_executor(), std::move(work),
                   [connection = connection_](const std::exception_ptr& fault) {
                     if (!fault || !connection->open) return;
                     connection->close();
                     connection->handlers.closed();
                   });
  }

  std::shared_ptr<Connection> connection_;
};

asio::awaitable<Result<std::unique_ptr<Link>>> connect(Tls tls, Address peer) {
  const auto executor = co_await asio::this_coro::executor;
  auto context = share(tls);
  const auto connection = std::make_shared<Connection>(Tcp::socket(executor), context);
  try {
    const auto endpoints = Tcp::resolver(executor).resolve(peer.host, std::to_string(peer.port), {});
    connection->tcp().expires_after(greeting_patience);
    co_await connection->tcp().async_connect(endpoints, use_awaitable);
    co_await connection->secure(asio::ssl::stream_base::client);
    connection->watch_for_silence();
    co_await connection->stream.async_handshake("muster", "/", use_awaitable);
    co_return std::make_unique<WebSocketLink>(connection);
  } catch (const boost::system::system_error& error) {
    co_return fail(Error::Kind::unreachable, fmt("cannot connect to {}: {}", peer.text(), error.code().message()));
  }
}

struct Server {
  Tcp::acceptor acceptor;
  asio::ssl::context tls;
  Service service;
  std::optional<asio::thread_pool> threads;  // Started on first use: most local jobs never need them.
};

using Request = http::request<http::string_body>;
using Response = http::response<http::string_body>;

asio::awaitable<Response> answer(const Service* service, const Request* request) {
  HttpRequest asked{.method = request->method_string(), .target = request->target(), .body = request->body()};
  for (const auto& field : *request) asked.headers[to_lower(field.name_string())] = field.value();
  HttpResponse given = service->answer(asked);
  Response response(static_cast<http::status>(given.status), request->version(), std::move(given.body));
  response.keep_alive(false);
  response.prepare_payload();
  co_return response;
}

asio::awaitable<void> greet(std::shared_ptr<Server> server, Tcp::socket socket) {
  const auto connection = std::make_shared<Connection>(std::move(socket), server->tls);
  co_await connection->secure(asio::ssl::stream_base::server);
  connection->tcp().expires_after(transfer_patience);
  beast::flat_buffer buffer;
  buffer.reserve(64 * kibibyte);
  http::request_parser<http::string_body> parser;
  parser.body_limit(largest_body);
  co_await http::async_read(connection->stream.next_layer(), buffer, parser, use_awaitable);
  if (!server->acceptor.is_open()) co_return;
  if (beast::websocket::is_upgrade(parser.get())) {
    connection->watch_for_silence();
    co_await connection->stream.async_accept(parser.get(), use_awaitable);
    if (server->acceptor.is_open()) server->service.linked(std::make_unique<WebSocketLink>(connection));
    co_return;
  }
  if (!server->threads) server->threads.emplace(answering_threads);
  auto response = co_await asio::co_spawn(*server->threads, answer(&server->service, &parser.get()), use_awaitable);
  // Otherwise each TLS record is a packet, and wakes the reader. The close that follows sends the rest.
  const int on = 1;
  ::setsockopt(connection->tcp().socket().native_handle(), IPPROTO_TCP, TCP_CORK, &on, sizeof on);
  co_await http::async_write(connection->stream.next_layer(), response, use_awaitable);
}

void accept(const std::shared_ptr<Server>& server) {
  server->acceptor.async_accept([server](beast::error_code error, Tcp::socket socket) {
    if (!server->acceptor.is_open()) return;
    if (!error) asio::co_spawn(server->acceptor.get_executor(), greet(server, std::move(socket)), asio::detached);
    accept(server);
  });
}

Tcp::acceptor open_port(asio::io_context& context, bool loopback_only) {
  if (loopback_only) return {context, {asio::ip::address_v4::loopback(), 0}};
  Tcp::acceptor acceptor(context);
  beast::error_code no_ipv6;
  if (acceptor.open(Tcp::v6(), no_ipv6)) return {context, {Tcp::v4(), 0}};
  acceptor.set_option(asio::ip::v6_only(false));
  acceptor.bind({Tcp::v6(), 0});
  acceptor.listen();
  return acceptor;
}

}  // namespace

Loop::Watch dial(Loop& loop, const Tls& tls, const Address& peer,
                 std::function<void(Result<std::unique_ptr<Link>>)> done) {
  const auto watch = std::make_shared<bool>();
  asio::co_spawn(loop.context(), connect(tls, peer),
                 [weak = std::weak_ptr(watch), done = std::move(done)](const std::exception_ptr&, auto link) {
                   if (!weak.expired()) done(std::move(link));
                 });
  return watch;
}

Result<Listener> listen(Loop& loop, const Tls& tls, Service service) try {
  auto acceptor = open_port(loop.context(), service.loopback_only);
  const auto server = std::make_shared<Server>(std::move(acceptor), share(tls), std::move(service));
  accept(server);
  const auto shut = [server](void*) {
    server->acceptor.close();
    if (server->threads) server->threads->join();
  };
  return Listener{server->acceptor.local_endpoint().port(), Loop::Watch(server.get(), shut)};
} catch (const boost::system::system_error& error) {
  return fail(fmt("cannot listen on a port: {}", error.code().message()));
}

}  // namespace muster
