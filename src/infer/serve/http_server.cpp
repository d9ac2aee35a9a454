// Beast takes long to compile, so this file is a unit of its own.
#include "infer/serve/http_server.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

namespace muster::infer {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using namespace std::chrono_literals;

constexpr Duration caller_patience = 60s;
constexpr Duration linger_patience = 2s;
constexpr uint64_t most_arriving = 16 * largest_request;  // Of all the bodies that are being read.

struct Server {
  Tcp::acceptor acceptor;
  asio::steady_timer pause{acceptor.get_executor()};
  Site site;
  uint64_t arriving = 0;
};

// NOLINTBEGIN(misc-no-recursion): each step only starts the next.
class Caller : public std::enable_shared_from_this<Caller> {
 public:
  Caller(std::shared_ptr<Server> server, Tcp::socket socket) : server_(std::move(server)), socket_(std::move(socket)) {
    ErrorCode ignored;
    std::ignore = socket_.set_option(Tcp::no_delay(true), ignored);
    buffer_.reserve(64 * kibibyte);
  }

  void read_head() {
    parser_.emplace().body_limit(largest_request);
    allow(caller_patience);
    http::async_read_header(socket_, buffer_, *parser_, then(&Caller::screen));
  }

 private:
  // One type for all handlers, so that each of Beast's operations is compiled once.
  struct Then {
    std::shared_ptr<Caller> caller;
    void (Caller::*step)(ErrorCode);

    void operator()(ErrorCode error, size_t /*bytes*/) const { ((*caller).*step)(error); }
  };

  Then then(void (Caller::*step)(ErrorCode)) { return {shared_from_this(), step}; }

  void allow(Duration patience) {
    timer_.expires_after(patience);
    timer_.async_wait([weak = weak_from_this()](ErrorCode cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) self->socket_.close();
    });
  }

  HttpRequest request() const {
    const auto& message = parser_->get();
    return {message.method_string(),
            message.target(),
            {{"authorization", message[http::field::authorization]},
             {"host", message[http::field::host]},
             {"origin", message[http::field::origin]}},
            message.body()};
  }

  // True if there is no request to answer.
  bool is_refused(ErrorCode error) {
    if (!server_->acceptor.is_open()) return true;
    if (error == http::error::body_limit) {
      respond(server_->site.refusal(413, "the request is over " + format_size(largest_request)));
    } else if (error && error != http::error::end_of_stream && socket_.is_open()) {
      respond(server_->site.refusal(400, "the request is not HTTP: " + error.message()));
    }
    return error.failed();
  }

  void screen(ErrorCode error) {
    if (is_refused(error)) return;
    if (auto early = server_->site.screen(request())) return respond(*early);
    if (!claim(parser_->content_length().value_or(0))) return;
    parser_->eager(true);
    if (!parser_->get().count(http::field::expect)) return read_body({});
    reply_ = "HTTP/1.1 100 Continue\r\n\r\n";
    asio::async_write(socket_, asio::buffer(reply_), then(&Caller::read_body));
  }

  // Room for a body of `bytes`. Without it, the request is refused.
  bool claim(uint64_t bytes) {
    server_->arriving -= std::exchange(claimed_, 0);
    if (server_->arriving + bytes > most_arriving) {
      respond(server_->site.refusal(503, "too many large requests are arriving"));
      return false;
    }
    server_->arriving += claimed_ = bytes;
    return true;
  }

  // A body that comes in chunks claims its room as it grows.
  void read_body(ErrorCode error) {
    if (error || parser_->is_done()) return answer(error);
    if (!claim(std::max<uint64_t>(claimed_, parser_->get().body().size()))) return;
    http::async_read_some(socket_, buffer_, *parser_, then(&Caller::read_body));
  }

  void answer(ErrorCode error) {
    server_->arriving -= std::exchange(claimed_, 0);
    if (is_refused(error)) return;
    timer_.cancel();
    server_->site.answer(request(),
                         [self = shared_from_this()](const HttpResponse& response) { self->respond(response); });
    std::string().swap(parser_->get().body());
  }

  void respond(const HttpResponse& response) {
    const bool stays = parser_->is_done() && parser_->get().keep_alive();
    reply_ = fmt("HTTP/1.1 {} {}\r\ncontent-length: {}\r\nconnection: {}\r\n", response.status,
                 std::string_view(http::obsolete_reason(static_cast<http::status>(response.status))),
                 response.body.size(), stays ? "keep-alive" : "close");
    for (const auto& [name, value] : response.headers) reply_ += name + ": " + value + "\r\n";
    reply_ += "\r\n";
    if (parser_->get().method() != http::verb::head) reply_ += response.body;
    allow(caller_patience);
    asio::async_write(socket_, asio::buffer(reply_), then(stays ? &Caller::go_on : &Caller::linger));
  }

  void go_on(ErrorCode error) {
    if (!error) read_head();
  }

  // Closing with bytes unread would reset the connection, and the caller might never see the answer.
  void linger(ErrorCode error) {
    std::ignore = socket_.shutdown(Tcp::socket::shutdown_send, error);
    allow(linger_patience);
    reply_.resize(64 * kibibyte);
    drain(error);
  }

  void drain(ErrorCode error) {
    if (!error) socket_.async_read_some(asio::buffer(reply_), then(&Caller::drain));
  }

  std::shared_ptr<Server> server_;
  Tcp::socket socket_;
  asio::steady_timer timer_{socket_.get_executor()};
  boost::beast::flat_buffer buffer_{mebibyte};  // The parser sets no limit on a chunk's header or on trailers.
  std::optional<http::request_parser<http::string_body>> parser_;
  uint64_t claimed_ = 0;
  std::string reply_;
};

void accept_callers(const std::shared_ptr<Server>& server) {
  server->acceptor.async_accept([server](ErrorCode error, Tcp::socket socket) {
    if (!server->acceptor.is_open()) return;
    if (!error) {
      std::make_shared<Caller>(server, std::move(socket))->read_head();
      return accept_callers(server);
    }
    // Such as when there are no descriptors left.
    server->pause.expires_after(100ms);
    server->pause.async_wait([server](ErrorCode) { accept_callers(server); });
  });
}
// NOLINTEND(misc-no-recursion)

}  // namespace

Result<OpenPort> open_http_port(Loop& loop, const Address& address,
                                const std::function<Result<>(bool is_loopback)>& check) try {
  const Tcp::endpoint wanted =
      *Tcp::resolver(loop.context()).resolve(address.host, std::to_string(address.port), {}).begin();
  TRY(check(wanted.address().is_loopback()));
  const auto server = std::make_shared<Server>(Tcp::acceptor(loop.context(), wanted));
  const Tcp::endpoint bound = server->acceptor.local_endpoint();
  const auto serve = [server](Site site) {
    server->site = std::move(site);
    accept_callers(server);
  };
  return OpenPort{{bound.address().to_string(), bound.port()}, serve, Loop::Watch(server.get(), [server](void*) {
                    server->acceptor.close();
                  })};
} catch (const boost::system::system_error& error) {
  return fail_usage(fmt("cannot listen on {}: {}", address.text(), error.code().message()),
                    "Choose another address with --listen HOST:PORT.");
}

}  // namespace muster::infer
