#include "agent/examination.hpp"

#include <linux/magic.h>
#include <netdb.h>
#include <poll.h>
#include <sys/vfs.h>

#include <boost/json/parse.hpp>
#include <thread>

#include "base/environment.hpp"
#include "base/loop.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bundle/node_cache.hpp"

namespace muster {
namespace {

using namespace std::chrono_literals;

constexpr Duration peer_patience = 10s;
constexpr Duration retry_pause = 20ms;
constexpr unsigned dials_at_once = 32;
constexpr uint64_t least_for_cache = 2 * gibibyte;  // TensorFlow without CUDA just fits.
constexpr uint64_t least_for_work = 256 * mebibyte;

Result<std::string> examine_disk(const Path& folder, uint64_t least, std::string_view remedy) {
  struct statfs disk{};
  if (::statfs(folder.c_str(), &disk) != 0) return fail_errno("read", folder.native());
  const uint64_t free = disk.f_bavail * disk.f_frsize;
  if (free < least) {
    return fail(fmt("{} has only {} free", folder.native(), format_size(free)),
                fmt("Free some space on that disk{}.", remedy));
  }
  return fmt("{} has {} free{}", folder.native(), format_size(free), disk.f_type == TMPFS_MAGIC ? ", in memory" : "");
}

Result<std::string> examine_cache(const Path& folder) {
  TRY(NodeCache::open(folder));
  return examine_disk(folder, least_for_cache, ", or set `node-cache` in muster.toml to a folder on another");
}

Result<Fd> listen_as(const Address& address) {
  const addrinfo numeric{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &numeric, &found) != 0) {
    return fail(fmt("`{}` is not an IP address", address.host));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    return fail_errno("listen on", address.text());
  }
  return socket;
}

Result<> reach(const Address& peer, Duration deadline) {
  while (true) {
    const auto socket = Socket::connect(peer, std::max(deadline - steady_time(), retry_pause));
    if (socket) return {};
    if (steady_time() >= deadline) {
      return fail(socket.error().message, "Ask the administrator to let the nodes reach one another on any TCP port.");
    }
    std::this_thread::sleep_for(retry_pause);
  }
}

// A peer that cannot reach us says so itself.
void await_callers(const Fd& listener, size_t count, Duration deadline) {
  pollfd waiting{.fd = listener.get(), .events = POLLIN};
  for (; count > 0 && ::poll(&waiting, 1, std::max(deadline - steady_time(), 0ms).count()) > 0; --count) {
    const Fd caller(::accept(listener.get(), nullptr, nullptr));
  }
}

// By the same addresses as a framework would use.
Result<std::string> examine_gang() {
  const auto config = boost::json::parse(variable("TF_CONFIG").value_or(""));
  std::vector<Address> gang;
  for (const auto& worker : config.at_pointer("/cluster/worker").as_array()) {
    gang.push_back(TRY(Address::parse(worker.as_string())));
  }
  return examine_peers(gang, config.at_pointer("/task/index").to_number<size_t>(), peer_patience);
}

}  // namespace

Result<std::string> examine_peers(std::span<const Address> gang, size_t self, Duration patience) {
  const Fd listener = TRY(listen_as(gang[self]));
  const Duration deadline = steady_time() + patience;
  const auto reached = parallel_for(gang.size(), dials_at_once, [&](size_t peer, unsigned /*thread*/) {
    return peer == self ? Result<>() : reach(gang[peer], deadline);
  });
  await_callers(listener, gang.size() - 1, deadline);
  return reached.transform([&] { return fmt("{} reaches {}", gang[self].host, count_of(gang.size() - 1, "peer")); });
}

std::vector<Check> examine_node(const std::optional<Path>& cache) {
  std::vector<Check> checks{{"working folder", examine_disk(std::filesystem::current_path(), least_for_work, "")}};
  if (cache) checks.emplace_back("node cache", examine_cache(cache->empty() ? NodeCache::default_folder() : *cache));
  checks.emplace_back("network", examine_gang());
  return checks;
}

}  // namespace muster
