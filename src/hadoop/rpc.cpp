#include "hadoop/rpc.hpp"

#include "base/crypto.hpp"
#include "base/parallel.hpp"
#include "hadoop/frames.hpp"
#include "hadoop/sasl.hpp"

namespace muster::hadoop {
namespace {

constexpr Duration retry_pause = std::chrono::milliseconds(500);

}  // namespace

RpcClient::RpcClient(std::string protocol, std::vector<Address> servers, Identity identity, RpcSecurity security,
                     Duration patience)
    : protocol_(std::move(protocol)),
      client_id_(random_bytes(16)),
      identity_(std::move(identity)),
      security_(std::move(security)),
      servers_(std::move(servers), patience, [this](Connection& connection) { return greet(connection); }) {}

void RpcClient::set_identity(Identity identity) {
  const std::scoped_lock lock(identity_mutex_);
  identity_ = std::move(identity);
}

Result<> RpcClient::greet(Connection& connection) {
  std::unique_lock lock(identity_mutex_);
  const Identity identity = identity_;
  lock.unlock();
  TRY(authenticate(connection, identity, security_));
  ConnectionContext context;
  context.set_protocol(protocol_);
  if (const auto* user = std::get_if<SimpleUser>(&identity)) context.mutable_user()->set_name(user->name);
  // A server that refuses us has hung up by now, and the reply that the call reads says why.
  std::ignore = send_frame(connection, make_frame(context_call, client_id_, {&context}));
  return {};
}

Result<> RpcClient::call_into(const std::string& method, const Message& request, Message& reply, Duration outage,
                              const std::stop_token& stop) {
  MethodHeader target;
  target.set_method(method);
  target.set_protocol(protocol_);
  target.set_version(1);
  const std::string call = make_frame(static_cast<int32_t>(calls_++ & INT32_MAX), client_id_, {&target, &request});
  const auto deadline = std::chrono::steady_clock::now() + outage;
  while (true) {
    auto outcome = servers_.run([&](Connection& connection) {
      std::ignore = send_frame(connection, call);
      return receive_reply(connection, reply);
    });
    if (!is_unreachable(outcome) || std::chrono::steady_clock::now() >= deadline) return outcome;
    if (!sleep_unless_stopped(retry_pause, stop)) return outcome;
  }
}

}  // namespace muster::hadoop
