#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <mutex>
#include <thread>

#include "base/socket.hpp"

namespace muster::testing {

// A loopback server for faults that a real one does not produce on demand. It gives each connection the next reply
// and hangs up, or stays silent if that reply is empty. After the last it refuses connections.
class ScriptedServer {
 public:
  explicit ScriptedServer(std::vector<std::string> replies)
      : listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in place{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof place;
    auto* const generic = reinterpret_cast<sockaddr*>(&place);
    if (::bind(listener_.get(), generic, size) != 0 || ::getsockname(listener_.get(), generic, &size) != 0)
      std::abort();
    address_ = {"127.0.0.1", ntohs(place.sin_port)};
    if (replies.empty()) return;
    ::listen(listener_.get(), 8);
    thread_ = std::jthread([this, replies = std::move(replies)] {
      for (const std::string& reply : replies) serve(reply);
      ::shutdown(listener_.get(), SHUT_RDWR);
    });
  }
  ~ScriptedServer() { ::shutdown(listener_.get(), SHUT_RDWR); }

  const Address& address() const { return address_; }

  // The start of what each connection sent.
  std::vector<std::string> requests() {
    const std::scoped_lock lock(mutex_);
    return requests_;
  }

 private:
  void serve(const std::string& reply) {
    Fd connection(::accept(listener_.get(), nullptr, nullptr));
    std::array<char, 4096> buffer{};
    const ssize_t count = ::read(connection.get(), buffer.data(), buffer.size());
    if (count <= 0) return;
    const std::scoped_lock lock(mutex_);
    requests_.emplace_back(buffer.data(), count);
    ::send(connection.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
    if (!reply.empty()) ::shutdown(connection.get(), SHUT_WR);
    connections_.push_back(std::move(connection));  // Closing it with bytes unread would reset it.
  }

  Fd listener_;
  Address address_;
  std::mutex mutex_;
  std::vector<std::string> requests_;
  std::vector<Fd> connections_;
  std::jthread thread_;
};

}  // namespace muster::testing
