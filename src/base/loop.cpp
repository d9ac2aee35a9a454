#include "base/loop.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

namespace muster {
namespace {

namespace asio = boost::asio;

struct Timer {
  asio::steady_timer timer;
  Duration delay;

  void wait(auto handler) {
    timer.expires_after(delay);
    timer.async_wait(std::move(handler));
  }
};

struct Signal {
  asio::signal_set signals;

  void wait(auto handler) { signals.async_wait(std::move(handler)); }
};

struct Readable {
  asio::posix::stream_descriptor descriptor;

  ~Readable() { descriptor.release(); }
  void wait(auto handler) { descriptor.async_wait(asio::posix::stream_descriptor::wait_read, std::move(handler)); }
};

template <class Source>
std::shared_ptr<Source> watch(std::shared_ptr<Source> source, Loop::Callback callback, bool repeat) {
  source->wait([weak = std::weak_ptr(source), callback = std::move(callback), repeat](auto error, auto...) mutable {
    if (error || weak.expired()) return;
    callback();
    if (const auto alive = weak.lock(); alive && repeat) watch(alive, std::move(callback), repeat);
  });
  return source;
}

}  // namespace

Loop::Loop() : context_(std::make_unique<asio::io_context>()) {
  // An idle loop still waits, for posts from other threads.
  context_->get_executor().on_work_started();
}

Loop::~Loop() = default;

void Loop::post(Callback callback) { asio::post(*context_, std::move(callback)); }

Loop::Watch Loop::after(Duration delay, Callback callback) {
  return watch(std::make_shared<Timer>(asio::steady_timer(*context_), delay), std::move(callback), false);
}

Loop::Watch Loop::every(Duration period, Callback callback) {
  return watch(std::make_shared<Timer>(asio::steady_timer(*context_), period), std::move(callback), true);
}

// NOLINTBEGIN(modernize-make-shared): it cannot build an aggregate's members in place.
Loop::Watch Loop::on_signal(int signal, Callback callback) {
  return watch(std::shared_ptr<Signal>(new Signal{{*context_, signal}}), std::move(callback), true);
}

Loop::Watch Loop::on_readable(int fd, Callback callback) {
  return watch(std::shared_ptr<Readable>(new Readable{{*context_, fd}}), std::move(callback), true);
}
// NOLINTEND(modernize-make-shared)

bool Loop::run_until(const std::function<bool()>& done, std::optional<Duration> limit) {
  bool late = false;
  const Watch timer = limit ? after(*limit, [&] { late = true; }) : nullptr;
  while (!done()) {
    if (late) return false;
    context_->run_one();
  }
  return true;
}

Duration steady_time() {
  return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now().time_since_epoch());
}

}  // namespace muster
