#include "hadoop/server_set.hpp"

#include <algorithm>

namespace muster::hadoop {
namespace {

using namespace std::chrono_literals;

constexpr Duration connect_patience = 3500ms;  // Long enough to lose two SYNs.
constexpr Duration longest_idle = 8s;          // Hadoop's servers hang up after ten.

}  // namespace

Result<Socket> connect_promptly(const Address& server, Duration patience) {
  Socket socket = TRY(Socket::connect(server, std::min(patience, connect_patience)));
  socket.set_patience(patience);
  return socket;
}

ServerSet::ServerSet(std::vector<Address> servers, Duration patience, Exchange greeting)
    : servers_(std::move(servers)), patience_(patience), greeting_(std::move(greeting)) {}

Result<> ServerSet::run(const Exchange& exchange) {
  if (servers_.empty()) return fail("no server's address is known");
  Error all{.kind = Error::Kind::unreachable};
  const size_t first = active_;
  for (size_t step = 0; step < servers_.size(); ++step) {
    const size_t server = (first + step) % servers_.size();
    auto outcome = run_on(server, exchange);
    if (!is_unreachable(outcome)) {
      active_ = server;
      return outcome;
    }
    all.message += (step == 0 ? "" : "; ") + outcome.error().message;
    if (all.hint.empty()) all.hint = outcome.error().hint;
  }
  return Failure(std::move(all));
}

Result<> ServerSet::run_on(size_t server, const Exchange& exchange) {
  if (auto idle = take_idle(server)) {
    // The server may have hung up meanwhile, which says nothing of its health.
    if (auto outcome = use(server, *std::move(idle), exchange); !is_unreachable(outcome)) return outcome;
  }
  Connection connection{TRY(connect_promptly(servers_[server], patience_))};
  if (greeting_) TRY(greeting_(connection));
  return use(server, std::move(connection), exchange);
}

Result<> ServerSet::use(size_t server, Connection connection, const Exchange& exchange) {
  auto outcome = exchange(connection);
  if (!is_unreachable(outcome)) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back({server, std::move(connection), std::chrono::steady_clock::now()});
  }
  return outcome;
}

std::optional<Connection> ServerSet::take_idle(size_t server) {
  const std::scoped_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  std::erase_if(idle_, [&](const Idle& idle) { return idle.server != server || now - idle.since > longest_idle; });
  if (idle_.empty()) return std::nullopt;
  Connection connection = std::move(idle_.back().connection);
  idle_.pop_back();
  return connection;
}

}  // namespace muster::hadoop
