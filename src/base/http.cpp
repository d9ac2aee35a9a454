#include "base/http.hpp"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/text.hpp"

namespace muster {
namespace {

namespace http = boost::beast::http;

// Many times the largest pack; a reply past it is not one of ours.
constexpr uint64_t largest_body = gibibyte;

Result<> send(Socket& socket, const HttpRequest& request) {
  std::string head = fmt("{} {} HTTP/1.1\r\nHost: {}\r\nContent-Length: {}\r\n", request.method, request.target,
                         socket.peer().text(), request.body.size());
  for (const auto& [name, value] : request.headers) head += fmt("{}: {}\r\n", name, value);
  TRY(socket.write(head + "\r\n"));
  return socket.write(request.body);
}

Result<HttpResponse> receive(Socket& socket) {
  http::response_parser<http::string_body> parser;
  parser.body_limit(largest_body);
  parser.eager(true);
  boost::beast::flat_buffer buffer;
  while (!parser.is_done()) {
    const auto space = buffer.prepare(256 * kibibyte);
    const size_t count = TRY(socket.read_some({static_cast<char*>(space.data()), space.size()}));
    buffer.commit(count);
    boost::system::error_code error;
    if (count > 0) {
      buffer.consume(parser.put(buffer.data(), error));
    } else if (parser.got_some()) {
      parser.put_eof(error);
    } else {
      error = http::error::end_of_stream;
    }
    if (error && error != http::error::need_more) {
      return fail(Error::Kind::unreachable,
                  fmt("no whole HTTP reply from {}: {}", socket.peer().text(), error.message()));
    }
  }
  auto message = parser.release();
  HttpResponse response{.status = static_cast<int>(message.result_int()), .body = std::move(message.body())};
  for (const auto& field : message) response.headers[to_lower(field.name_string())] = std::string(field.value());
  return response;
}

}  // namespace

Result<HttpResponse> http_exchange(Socket& socket, const HttpRequest& request) {
  const auto sent = send(socket, request);
  // A server that refuses a large body hangs up early, and its reply says why.
  auto response = receive(socket);
  if (!sent && (!response || response->status < 400)) return Failure(sent.error());
  return response;
}

}  // namespace muster
