// Each direction has one call in flight, so a reader that stalls holds up its own connection and fills no memory.
#include "wire/tunnel.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.hpp"

namespace muster {
namespace {

constexpr size_t most_at_once = mebibyte;

sockaddr_in loopback(uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// Accepted sockets inherit the option.
Fd prompt_socket() {
  Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return socket;
}

// Empty at the end.
std::string receive_some(const Fd& socket) {
  std::string bytes;
  bytes.resize_and_overwrite(most_at_once, [&](char* data, size_t size) {
    return std::max<ssize_t>(TEMP_FAILURE_RETRY(::read(socket.get(), data, size)), 0);
  });
  return bytes;
}

void relay(const std::shared_ptr<Caller>& caller, const Fd& near, uint16_t far_port) {
  const auto ask = [&](std::string step, const std::string& target, std::string_view body = {}) {
    return caller->call({std::string(TunnelExit::method), target, {{"step", std::move(step)}}, body});
  };
  const auto far = ask("connect", std::to_string(far_port));
  if (!far) return;
  const std::jthread downstream([&] {
    for (Result<std::string> bytes; (bytes = ask("receive", *far)) && !bytes->empty();) {
      if (!write_all(near.get(), *bytes, "a tunnel")) break;
    }
    ::shutdown(near.get(), SHUT_WR);
  });
  // It reads on after a failure: closing with bytes unread would drop those that are on their way down.
  for (std::string bytes; !(bytes = receive_some(near)).empty();) std::ignore = ask("send", *far, bytes);
  std::ignore = ask("close", *far);
}

}  // namespace

Result<std::unique_ptr<Tunnel>> Tunnel::open(std::shared_ptr<Caller> caller, uint16_t far_port) {
  std::unique_ptr<Tunnel> tunnel(new Tunnel);
  tunnel->caller_ = caller;
  tunnel->listener_ = prompt_socket();
  const int listener = tunnel->listener_.get();
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* name = reinterpret_cast<sockaddr*>(&address);
  if (::bind(listener, name, size) != 0 || ::listen(listener, SOMAXCONN) != 0 ||
      ::getsockname(listener, name, &size) != 0) {
    return fail_errno("listen on", "a loopback port");
  }
  tunnel->entrance_ = {"127.0.0.1", ntohs(address.sin_port)};
  tunnel->acceptor_ = std::jthread([=, caller = std::move(caller)] {
    while (Fd near{static_cast<int>(TEMP_FAILURE_RETRY(::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)))}) {
      std::thread(relay, caller, std::move(near), far_port).detach();
    }
  });
  return tunnel;
}

Tunnel::~Tunnel() { ::shutdown(listener_.get(), SHUT_RDWR); }

Result<std::string> TunnelExit::answer(const HttpRequest& request) {
  const std::string& step = request.headers.at("step");
  if (step == "connect") return connect(parse_number<uint16_t>(request.target).value_or(0));
  std::unique_lock lock(mutex_);
  const auto found = connections_.find(request.target);
  if (found == connections_.end()) return fail("the connection is closed");
  const std::shared_ptr<Fd> socket = found->second;
  if (step == "close") connections_.erase(found);
  lock.unlock();
  if (step == "receive") return receive_some(*socket);
  if (step == "send") TRY(write_all(socket->get(), request.body, "a tunnel"));
  if (step == "close") ::shutdown(socket->get(), SHUT_RDWR);
  return "";
}

Result<std::string> TunnelExit::connect(uint16_t port) {
  Fd socket = prompt_socket();
  const sockaddr_in address = loopback(port);
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return fail_errno("connect to", fmt("port {}", port));
  }
  const std::lock_guard lock(mutex_);
  return connections_.emplace(std::to_string(++opened_), std::make_shared<Fd>(std::move(socket))).first->first;
}

}  // namespace muster
