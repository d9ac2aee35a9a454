#include "engine/bootstrap/own_address.hpp"

#include <netdb.h>
#include <sys/socket.h>

#include <array>

namespace muster::bootstrap {
namespace {

bool leads_nowhere(std::string_view address) {
  return address.empty() || address.starts_with("127.") || address == "::1";
}

std::string local_end(int socket) {
  sockaddr_storage place{};
  socklen_t size = sizeof place;
  auto* const generic = reinterpret_cast<sockaddr*>(&place);
  std::array<char, NI_MAXHOST> text{};
  ::getsockname(socket, generic, &size);
  ::getnameinfo(generic, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

// Connecting a datagram socket picks the route, and sends nothing.
std::string local_end_toward(const std::string& node) {
  const addrinfo wanted{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(node.c_str(), "9", &wanted, &found) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  const Fd socket(::socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return ::connect(socket.get(), found->ai_addr, found->ai_addrlen) == 0 ? local_end(socket.get()) : "";
}

}  // namespace

std::string own_address(const Socket& to_master, std::span<const std::string> nodes) {
  std::string address = local_end(to_master.descriptor());
  if (!leads_nowhere(address)) return address;
  for (const std::string& node : nodes) {
    if (std::string other = local_end_toward(node); !leads_nowhere(other)) return other;
  }
  return address;
}

}  // namespace muster::bootstrap
