#include "hadoop/rpc.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "base/crypto.hpp"
#include "hadoop/digest_md5.hpp"
#include "hadoop/remote_error.hpp"

namespace muster::hadoop {
namespace {

// "hrpc", the version, the service class, and whether SASL follows.
constexpr std::string_view plain_preamble{"hrpc\x09\x00\x00", 7};
constexpr std::string_view sasl_preamble{"hrpc\x09\x00\xdf", 7};

constexpr int32_t context_call = -3;
constexpr int32_t sasl_call = -33;
constexpr uint32_t largest_frame = 128 * mebibyte;

CallHeader make_header(int32_t call_id, const std::string& client_id) {
  constexpr int protobuf_kind = 2;
  CallHeader header;
  header.set_kind(protobuf_kind);
  header.set_operation(0);
  header.set_call_id(call_id);
  header.set_client_id(client_id);
  header.set_retry_count(call_id < 0 ? -1 : 0);
  return header;
}

template <class... Messages>
std::string frame(const Messages&... messages) {
  std::string body;
  (append_delimited(body, messages), ...);
  const uint32_t length = htonl(body.size());
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + body;
}

// A connection has one call under way at a time, so the next reply is to that call.
Result<> receive(Socket& socket, Message& reply) {
  const auto garbled = [&] {
    return fail(Error::Kind::unreachable, fmt("{} does not speak Hadoop RPC", socket.peer().text()));
  };
  uint32_t length = 0;
  TRY(socket.read_exactly({reinterpret_cast<char*>(&length), sizeof length}));
  if (ntohl(length) > largest_frame) return garbled();
  std::string body(ntohl(length), '\0');
  TRY(socket.read_exactly(body));
  std::string_view rest = body;
  ReplyHeader header;
  if (!take_delimited(rest, header) || !header.has_status()) return garbled();
  if (header.status() != 0) return Failure(remote_error(header.exception(), header.message()));
  if (!take_delimited(rest, reply)) return garbled();
  return {};
}

Result<Sasl> exchange_sasl(Socket& socket, std::string_view preamble, const Sasl& request) {
  TRY(socket.write(std::string(preamble) + frame(make_header(sasl_call, ""), request)));
  Sasl reply;
  TRY(receive(socket, reply));
  return reply;
}

Result<> authenticate(Socket& socket, const SimpleUser& user, ConnectionContext& context) {
  context.mutable_user()->set_name(user.name);
  return socket.write(plain_preamble);
}

Result<> authenticate(Socket& socket, const Token& token, ConnectionContext& /*context*/) {
  Sasl request;
  request.set_state(Sasl::NEGOTIATE);
  const Sasl menu = TRY(exchange_sasl(socket, sasl_preamble, request));
  const auto offer = std::ranges::find(menu.offers(), "TOKEN", &Sasl::Offer::method);
  if (offer == menu.offers().end()) return fail(fmt("{} does not accept tokens", socket.peer().text()));
  if (offer->mechanism() != "DIGEST-MD5") {
    return fail(
        fmt("{} wants tokens by {}, and Muster speaks only DIGEST-MD5", socket.peer().text(), offer->mechanism()));
  }
  const DigestLogin login{.user = to_base64(token.identifier()),
                          .password = to_base64(token.password()),
                          .uri = fmt("{}/{}", offer->protocol(), offer->server_id()),
                          .client_nonce = to_base64(random_bytes(24))};
  const DigestAnswer answer = TRY(answer_digest_challenge(offer->challenge(), login));
  request.set_state(Sasl::INITIATE);
  request.set_token(answer.response);
  *request.add_offers() = *offer;
  request.mutable_offers(0)->clear_challenge();
  const Sasl verdict = TRY(exchange_sasl(socket, "", request));
  if (verdict.state() != Sasl::SUCCESS || verdict.token() != answer.server_proof) {
    return fail(fmt("{} could not prove that it issued our token", socket.peer().text()));
  }
  return {};
}

}  // namespace

RpcClient::RpcClient(std::string protocol, std::vector<Address> servers, Identity identity, Duration patience)
    : protocol_(std::move(protocol)),
      client_id_(random_bytes(16)),
      identity_(std::move(identity)),
      servers_(std::move(servers), patience, [this](Socket& socket) { return greet(socket); }) {}

void RpcClient::set_identity(Identity identity) {
  const std::scoped_lock lock(identity_mutex_);
  identity_ = std::move(identity);
}

Result<> RpcClient::greet(Socket& socket) {
  std::unique_lock lock(identity_mutex_);
  const Identity identity = identity_;
  lock.unlock();
  ConnectionContext context;
  context.set_protocol(protocol_);
  TRY(std::visit([&](const auto& proof) { return authenticate(socket, proof, context); }, identity));
  // A server that refuses us has hung up by now, and the reply that the call reads says why.
  std::ignore = socket.write(frame(make_header(context_call, client_id_), context));
  return {};
}

Result<> RpcClient::call_into(const std::string& method, const Message& request, Message& reply) {
  MethodHeader target;
  target.set_method(method);
  target.set_protocol(protocol_);
  target.set_version(1);
  const auto call_id = static_cast<int32_t>(calls_++ & INT32_MAX);
  const std::string call = frame(make_header(call_id, client_id_), target, request);
  return servers_.run([&](Socket& socket) {
    std::ignore = socket.write(call);
    return receive(socket, reply);
  });
}

}  // namespace muster::hadoop
