#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/units.hpp"

namespace boost::asio {
class io_context;
}

namespace muster {

// Runs callbacks one at a time, on the thread that calls `run_until`. Only `post` may be called from other threads.
class Loop {
 public:
  using Callback = std::function<void()>;
  // Dropping it cancels the callback, from within that callback too.
  using Watch = std::shared_ptr<void>;

  Loop();
  ~Loop();

  void post(Callback callback);
  [[nodiscard]] Watch after(Duration delay, Callback callback);
  [[nodiscard]] Watch every(Duration period, Callback callback);
  [[nodiscard]] Watch on_signal(int signal, Callback callback);
  // Called for as long as there is something to read. The descriptor stays the caller's, and must outlive the watch.
  [[nodiscard]] Watch on_readable(int fd, Callback callback);

  // Asks `done` after each callback. False if `limit` passed first.
  bool run_until(const std::function<bool()>& done, std::optional<Duration> limit = {});

  boost::asio::io_context& context() { return *context_; }

 private:
  std::unique_ptr<boost::asio::io_context> context_;
};

// A clock that never jumps.
Duration steady_time();

}  // namespace muster
