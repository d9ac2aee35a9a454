#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

#include "hadoop/connection.hpp"

namespace muster::hadoop {

// The servers of an HA set, of which one is active, and the idle connections to them. Any thread may use it.
class ServerSet {
 public:
  using Exchange = std::function<Result<>(Connection&)>;

  // `greeting`, if any, opens each new connection. `patience` bounds each read and write.
  ServerSet(std::vector<Address> servers, Duration patience, Exchange greeting = {});

  // Tries each server in turn while the outcome is `unreachable`. The exchange must be safe to repeat.
  Result<> run(const Exchange& exchange);

  // The position of the server that last answered.
  size_t active() const { return active_; }

 private:
  struct Idle {
    size_t server;
    Connection connection;
    std::chrono::steady_clock::time_point since;
  };

  Result<> run_on(size_t server, const Exchange& exchange);
  Result<> use(size_t server, Connection connection, const Exchange& exchange);
  std::optional<Connection> take_idle(size_t server);

  std::vector<Address> servers_;
  Duration patience_;
  Exchange greeting_;
  std::atomic<size_t> active_ = 0;
  std::mutex mutex_;
  std::vector<Idle> idle_;
};

// Connects with less patience than the connection then has, as another server may be up.
Result<Socket> connect_promptly(const Address& server, Duration patience);

// Leaves out any that is not HOST:PORT.
template <class Texts>
std::vector<Address> parse_addresses(const Texts& texts) {
  std::vector<Address> addresses;
  for (const auto& text : texts) {
    if (const auto address = Address::parse(text)) addresses.push_back(*address);
  }
  return addresses;
}

template <class T>
bool is_unreachable(const Result<T>& result) {
  return !result && result.error().kind == Error::Kind::unreachable;
}

}  // namespace muster::hadoop
