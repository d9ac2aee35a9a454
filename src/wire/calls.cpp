#include "wire/calls.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "base/parallel.hpp"
#include "wire/calls.pb.h"

namespace muster {
namespace {

using namespace std::chrono_literals;

constexpr size_t piece_size = 256 * kibibyte;
constexpr Duration heartbeat_period = 10s;
constexpr Duration caller_patience = 60s;
constexpr Duration no_limit(-1);
constexpr uint32_t heartbeat = 0;  // A call that is not answered.

// Comes before each piece of a body. The first is followed by the head as well. All our machines are little-endian.
struct Frame {
  static constexpr uint32_t proper_mark = 0x9c'75'6d'00;  // Tells it from text that strayed into the stream.

  uint32_t mark = proper_mark;
  uint32_t call = 0;
  uint32_t head_size = 0;
  uint32_t body_size = 0;
};

struct Message {
  uint32_t call = 0;
  CallHead head;
  std::string body;
};

class Sender {
 public:
  explicit Sender(Fd output) : output_(std::move(output)) {}

  int descriptor() const { return output_.get(); }

  Result<> send(uint32_t call, const CallHead& head, std::string_view body) {
    std::string encoded = head.SerializeAsString();
    const Frame frame{.call = call,
                      .head_size = static_cast<uint32_t>(encoded.size()),
                      .body_size = static_cast<uint32_t>(body.size())};
    do {
      const std::string_view piece = body.substr(0, piece_size);
      // In one write: `ssh` holds back a second small one until the first is acknowledged.
      TRY(write_in_turn(
          std::string(reinterpret_cast<const char*>(&frame), sizeof frame).append(encoded).append(piece)));
      encoded.clear();
      body.remove_prefix(piece.size());
    } while (!body.empty());
    return {};
  }

 private:
  // A mutex would let the thread that has just written win again.
  Result<> write_in_turn(std::string_view bytes) {
    const uint32_t turn = next_turn_++;
    for (uint32_t now = 0; (now = turn_) != turn;) turn_.wait(now);
    auto written = write_all(output_.get(), bytes, "a link");
    ++turn_;
    turn_.notify_all();
    return written;
  }

  Fd output_;
  std::atomic<uint32_t> next_turn_ = 0;
  std::atomic<uint32_t> turn_ = 0;
};

class Receiver {
 public:
  Receiver(int input, Duration patience) : input_(input), patience_(patience) {}

  // Nothing once the stream has ended, fallen silent or stopped making sense.
  std::optional<Message> next() {
    for (Frame frame; fill({reinterpret_cast<char*>(&frame), sizeof frame}) && frame.mark == Frame::proper_mark;) {
      const auto [entry, is_new] = unfinished_.try_emplace(frame.call, frame.call);
      Message& message = entry->second;
      if (is_new) {
        std::string head(frame.head_size, '\0');
        if (!fill(head) || !message.head.ParseFromString(head)) break;
        message.body.reserve(frame.body_size);
      }
      const size_t before = message.body.size();
      message.body.resize(std::min<size_t>(before + piece_size, frame.body_size));
      if (!fill(std::span(message.body).subspan(before))) break;
      if (message.body.size() == frame.body_size) return std::move(unfinished_.extract(entry).mapped());
    }
    return std::nullopt;
  }

 private:
  bool fill(std::span<char> buffer) const {
    while (!buffer.empty()) {
      pollfd watched{.fd = input_, .events = POLLIN};
      if (TEMP_FAILURE_RETRY(::poll(&watched, 1, patience_.count())) <= 0) return false;
      const ssize_t count = TEMP_FAILURE_RETRY(::read(input_, buffer.data(), buffer.size()));
      if (count <= 0) return false;
      buffer = buffer.subspan(count);
    }
    return true;
  }

  int input_;
  Duration patience_;
  std::map<uint32_t, Message> unfinished_;
};

void reply(Sender& sender, const Answerer& answer, const Message& call) {
  HttpRequest request{.method = call.head.method(), .target = call.head.target(), .body = call.body};
  for (const auto& [name, value] : call.head.headers()) request.headers[name] = value;
  const auto body = answer(request);
  CallHead head;
  if (!body) {
    head.mutable_fault()->set_message(body.error().message);
    head.mutable_fault()->set_hint(body.error().hint);
    head.mutable_fault()->set_kind(std::to_underlying(body.error().kind));
  }
  // If the stream has broken, the reader finds out too.
  std::ignore = sender.send(call.call, head, body ? std::string_view(*body) : "");
}

}  // namespace

struct Caller::State {
  State(Fd socket, std::string peer) : sender(std::move(socket)), peer(std::move(peer)) {}
  ~State() { shut(); }

  void shut() const { ::shutdown(sender.descriptor(), SHUT_RDWR); }

  void collect_answers() {
    Receiver receiver(sender.descriptor(), no_limit);
    while (auto answer = receiver.next()) {
      const std::lock_guard lock(mutex);
      const uint32_t call = answer->call;
      answers.emplace(call, *std::move(answer));
      changed.notify_all();
    }
    shut();
    const std::lock_guard lock(mutex);
    broken = true;
    changed.notify_all();
  }

  Sender sender;
  std::string peer;
  std::atomic<uint32_t> last_call = heartbeat;
  std::mutex mutex;
  std::condition_variable changed;
  std::map<uint32_t, Message> answers;
  std::atomic<bool> broken = false;
  std::jthread reader{[this] { collect_answers(); }};
  std::jthread heart{[this](const std::stop_token& stop) {
    while (sleep_unless_stopped(heartbeat_period, stop) && sender.send(heartbeat, {}, "")) {
    }
  }};
};

Caller::Caller(Fd socket, std::string peer) : state_(std::make_unique<State>(std::move(socket), std::move(peer))) {}
Caller::~Caller() = default;

bool Caller::is_broken() const { return state_->broken; }

Result<std::string> Caller::call(const HttpRequest& request) {
  CallHead head;
  head.set_method(request.method);
  head.set_target(request.target);
  for (const auto& [name, value] : request.headers) (*head.mutable_headers())[name] = value;
  const uint32_t call = ++state_->last_call;
  if (!state_->sender.send(call, head, request.body)) state_->shut();

  std::unique_lock lock(state_->mutex);
  state_->changed.wait(lock, [&] { return state_->broken || state_->answers.contains(call); });
  const auto answer = state_->answers.extract(call);
  if (!answer) return fail(Error::Kind::unreachable, fmt("the link to {} broke", state_->peer));
  if (!answer.mapped().head.has_fault()) return std::move(answer.mapped().body);
  const CallHead::Fault& fault = answer.mapped().head.fault();
  return fail(static_cast<Error::Kind>(fault.kind()), fmt("on {}: {}", state_->peer, fault.message()), fault.hint());
}

void answer_calls(int input, Fd output, Answerer answer) {
  const auto sender = std::make_shared<Sender>(std::move(output));
  const auto answerer = std::make_shared<Answerer>(std::move(answer));
  Receiver receiver(input, caller_patience);
  while (auto call = receiver.next()) {
    if (call->call == heartbeat) continue;
    std::thread([=, call = *std::move(call)] { reply(*sender, *answerer, call); }).detach();
  }
}

}  // namespace muster
