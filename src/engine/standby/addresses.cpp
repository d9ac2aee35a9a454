#include "engine/standby/addresses.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <array>
#include <map>
#include <memory>
#include <ranges>
#include <tuple>

#include "base/files.hpp"
#include "base/text.hpp"

namespace muster::standby {
namespace {

// Empty if it is no IP address.
std::string packed(const std::string& address) {
  std::array<char, sizeof(in6_addr)> bytes{};
  const bool is_v6 = address.contains(':');
  if (::inet_pton(is_v6 ? AF_INET6 : AF_INET, address.c_str(), bytes.data()) != 1) return {};
  return {bytes.data(), is_v6 ? sizeof(in6_addr) : sizeof(in_addr)};
}

// In Mbit/s. Wireless links and some virtual ones give none.
int speed_of(std::string_view interface) {
  const Path file = Path("/sys/class/net") / interface.substr(0, interface.find(':')) / "speed";
  return std::max(parse_number<int>(trim(read_file(file).value_or(""))).value_or(0), 0);
}

}  // namespace

Result<Subnet> Subnet::parse(std::string_view text) {
  const size_t slash = text.find('/');
  Subnet subnet;
  subnet.prefix_ = packed(std::string(text.substr(0, slash)));
  const size_t all = subnet.prefix_.size() * 8;
  const auto bits = slash == std::string_view::npos ? all : parse_number<size_t>(text.substr(slash + 1));
  if (all == 0 || !bits || *bits > all) return fail(fmt("`{}` is not a subnet", text), "Write it as in 10.0.0.0/24.");
  subnet.bits_ = *bits;
  return subnet;
}

bool Subnet::holds(const std::string& address) const {
  const std::string bytes = packed(address);
  if (bytes.size() != prefix_.size()) return false;
  for (size_t bit = 0; bit < bits_; ++bit) {
    if (((bytes[bit / 8] ^ prefix_[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

std::vector<std::string> own_addresses() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  std::multimap<std::tuple<bool, int, bool>, std::string> ranked;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    std::array<char, NI_MAXHOST> text{};
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_UP) == 0) continue;
    ::getnameinfo(entry->ifa_addr, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    const std::string address = text.data();
    // A link-local address does not parse: it ends in the name of an interface, which only this host knows.
    if (packed(address).empty() || address.starts_with("127.") || address == "::1") continue;
    ranked.emplace(std::tuple((entry->ifa_flags & IFF_POINTOPOINT) != 0, -speed_of(entry->ifa_name),
                              entry->ifa_addr->sa_family == AF_INET6),
                   address);
  }
  if (ranked.empty()) return {"127.0.0.1"};
  return ranked | std::views::values | std::ranges::to<std::vector>();
}

}  // namespace muster::standby
