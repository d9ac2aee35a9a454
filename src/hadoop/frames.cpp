#include "hadoop/frames.hpp"

#include <arpa/inet.h>

#include <cstring>

#include "hadoop/remote_error.hpp"

namespace muster::hadoop {
namespace {

constexpr uint32_t largest_frame = 128 * mebibyte;
constexpr size_t length_size = sizeof(uint32_t);
constexpr size_t largest_piece = 32 * kibibyte;  // Once wrapped it must fit SASL's buffer, which Hadoop leaves at 64K.

Failure garbled(const Socket& socket) {
  return fail(Error::Kind::unreachable, fmt("{} does not speak Hadoop RPC", socket.peer().text()));
}

uint32_t length_in(std::string_view frame) {
  uint32_t length = 0;
  std::memcpy(&length, frame.data(), length_size);
  return ntohl(length);
}

Result<> parse_reply(const Socket& socket, std::string_view body, Message& reply) {
  ReplyHeader header;
  if (!take_delimited(body, header) || !header.has_status()) return garbled(socket);
  if (header.status() != 0) return Failure(remote_error(header.exception(), header.message()));
  if (!take_delimited(body, reply)) return garbled(socket);
  return {};
}

Result<> receive_bare(Socket& socket, Message& reply) {
  std::string length(length_size, '\0');
  TRY(socket.read_exactly(length));
  if (length_in(length) > largest_frame) return garbled(socket);
  std::string body(length_in(length), '\0');
  TRY(socket.read_exactly(body));
  return parse_reply(socket, body, reply);
}

}  // namespace

std::string make_frame(int32_t call_id, const std::string& client_id, std::initializer_list<const Message*> messages) {
  constexpr int protobuf_kind = 2;
  CallHeader header;
  header.set_kind(protobuf_kind);
  header.set_operation(0);
  header.set_call_id(call_id);
  header.set_client_id(client_id);
  header.set_retry_count(call_id < 0 ? -1 : 0);
  std::string body;
  append_delimited(body, header);
  for (const Message* message : messages) append_delimited(body, *message);
  const uint32_t length = htonl(body.size());
  return std::string(reinterpret_cast<const char*>(&length), length_size) + body;
}

Result<> send_frame(Connection& connection, std::string_view frame) {
  if (!connection.seal) return connection.socket.write(frame);
  Sasl envelope;
  envelope.set_state(Sasl::WRAP);
  for (size_t offset = 0; offset < frame.size(); offset += largest_piece) {
    envelope.set_token(TRY(connection.seal->wrap(frame.substr(offset, largest_piece))));
    TRY(connection.socket.write(make_frame(sasl_call, "", {&envelope})));
  }
  return {};
}

Result<> receive_reply(Connection& connection, Message& reply) {
  if (!connection.seal) return receive_bare(connection.socket, reply);
  std::string frame;
  while (frame.size() < length_size || frame.size() < length_size + length_in(frame)) {
    Sasl envelope;
    TRY(receive_bare(connection.socket, envelope));
    const auto piece = connection.seal->unwrap(envelope.token());
    if (!piece) {
      return fail(Error::Kind::unreachable, fmt("{}: {}", connection.socket.peer().text(), piece.error().message));
    }
    frame += *piece;
  }
  return parse_reply(connection.socket, std::string_view(frame).substr(length_size), reply);
}

}  // namespace muster::hadoop
