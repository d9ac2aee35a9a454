#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/http.hpp"
#include "base/loop.hpp"
#include "wire/tls.hpp"

namespace muster {

// Ordered messages over a WebSocket under TLS. It closes by itself when the peer falls silent, and when destroyed; no
// handler runs after that.
class Link {
 public:
  struct Handlers {
    std::function<void(const std::string& message)> received;
    std::function<void()> drained;  // All that was sent has left.
    std::function<void()> closed;
  };

  virtual ~Link() = default;

  virtual void start(Handlers handlers) = 0;
  virtual void send(std::string message) = 0;
  virtual bool is_drained() const = 0;

  // The IP addresses of the two ends.
  virtual std::string local_address() const = 0;
  virtual std::string remote_address() const = 0;
};

// Calls `done` on the loop, unless the watch is dropped first. All errors are `unreachable`.
[[nodiscard]] Loop::Watch dial(Loop& loop, const Tls& tls, const Address& peer,
                               std::function<void(Result<std::unique_ptr<Link>>)> done);

struct Service {
  bool loopback_only = true;
  std::function<void(std::unique_ptr<Link>)> linked;
  // Answers plain requests, on threads of its own. Header names are in lower case.
  std::function<HttpResponse(const HttpRequest&)> answer;
};

struct Listener {
  uint16_t port = 0;
  Loop::Watch watch;
};

// Serves peers that hold the key, on a free port.
Result<Listener> listen(Loop& loop, const Tls& tls, Service service);

}  // namespace muster
