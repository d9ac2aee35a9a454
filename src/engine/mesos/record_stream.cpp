#include "engine/mesos/record_stream.hpp"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/text.hpp"

namespace muster::mesos {
namespace {

namespace http = boost::beast::http;

constexpr size_t largest_record = 256 * mebibyte;  // One record holds the offers of a whole cluster.
constexpr size_t longest_length = 20;

}  // namespace

struct RecordStream::State {
  Socket socket;
  http::response_parser<http::string_body> parser;
  boost::beast::flat_buffer unparsed;
  HttpResponse head;

  std::string& body() { return parser.get().body(); }

  Failure broken(std::string_view how) const {
    return fail(Error::Kind::unreachable, fmt("the stream from {} {}", socket.peer().text(), how));
  }

  Result<> read_more() {
    if (parser.is_done()) return broken("has ended");
    const auto space = unparsed.prepare(64 * kibibyte);
    const size_t count = TRY(socket.read_some({static_cast<char*>(space.data()), space.size()}));
    if (count == 0) return broken("was cut off");
    unparsed.commit(count);
    boost::system::error_code error;
    unparsed.consume(parser.put(unparsed.data(), error));
    if (error && error != http::error::need_more) return broken("is not HTTP: " + error.message());
    return {};
  }
};

RecordStream::RecordStream(std::unique_ptr<State> state) : state_(std::move(state)) {}
RecordStream::RecordStream(RecordStream&& other) noexcept = default;
RecordStream::~RecordStream() = default;

const HttpResponse& RecordStream::head() const { return state_->head; }
Socket& RecordStream::socket() { return state_->socket; }

Result<RecordStream> RecordStream::open(Socket socket, const HttpRequest& request) {
  std::string text = fmt("POST {} HTTP/1.1\r\nHost: {}\r\n", request.target, socket.peer().text());
  for (const auto& [name, value] : request.headers) text += fmt("{}: {}\r\n", name, value);
  TRY(socket.write(fmt("{}Content-Length: {}\r\n\r\n{}", text, request.body.size(), request.body)));
  auto state = std::make_unique<State>(std::move(socket));
  auto& parser = state->parser;
  parser.body_limit(std::numeric_limits<uint64_t>::max());
  parser.eager(true);
  while (!parser.is_header_done()) TRY(state->read_more());
  state->head.status = static_cast<int>(parser.get().result_int());
  for (const auto& field : parser.get()) state->head.headers[to_lower(field.name_string())] = field.value();
  if (state->head.status != 200) {
    while (state->read_more()) {
    }
    state->head.body = state->body();
  }
  return RecordStream(std::move(state));
}

Result<std::string> RecordStream::next() {
  for (std::string& body = state_->body();;) {
    if (const size_t feed = body.find('\n'); feed != std::string::npos || body.size() > longest_length) {
      const auto length = parse_number<size_t>(std::string_view(body).substr(0, std::min(feed, longest_length)));
      if (!length || *length > largest_record || feed > longest_length) return state_->broken("is not RecordIO");
      if (body.size() > feed + *length) {
        std::string record = body.substr(feed + 1, *length);
        body.erase(0, feed + 1 + *length);
        return record;
      }
    }
    TRY(state_->read_more());
  }
}

}  // namespace muster::mesos
