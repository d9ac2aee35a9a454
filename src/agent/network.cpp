#include "agent/network.hpp"

#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <memory>
#include <random>

namespace muster {
namespace {

// Linux's outgoing ports start at 32768, and Kubernetes forwards those from 30000.
constexpr uint16_t first_port = 15000;
constexpr uint16_t port_count = 15000;

Fd bound_socket(int family, const auto& address) {
  Fd socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  return ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? std::move(socket)
                                                                                                : Fd();
}

// An abstract socket's name is unique in the network namespace, across users, and dies with its holder.
Fd lock_port(uint16_t port) {
  sockaddr_un name{.sun_family = AF_UNIX};
  fmt("muster-port-{}", port).copy(&name.sun_path[1], sizeof name.sun_path - 1);
  return bound_socket(AF_UNIX, name);
}

bool is_free(uint16_t port) {
  return !!bound_socket(AF_INET, sockaddr_in{.sin_family = AF_INET, .sin_port = htons(port)});
}

}  // namespace

Result<std::vector<ReservedPort>> reserve_ports(size_t count, std::span<const uint16_t> allotted) {
  std::vector<ReservedPort> ports;
  const size_t start = std::random_device()();
  for (size_t tried = 0; tried < allotted.size() + port_count && ports.size() < count; ++tried) {
    const uint16_t port = tried < allotted.size() ? allotted[tried] : first_port + (start + tried) % port_count;
    if (Fd lock = lock_port(port); lock && is_free(port)) ports.emplace_back(port, std::move(lock));
  }
  if (ports.size() < count) {
    return fail(fmt("cannot reserve {} ports from {} to {}", count, first_port, first_port + port_count - 1),
                "Use fewer --tasks-per-node.");
  }
  return ports;
}

std::string interface_of(const std::string& address) {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    std::array<char, NI_MAXHOST> text{};
    if (entry->ifa_addr == nullptr) continue;
    ::getnameinfo(entry->ifa_addr, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    if (address == text.data()) return entry->ifa_name;
  }
  return {};
}

}  // namespace muster
