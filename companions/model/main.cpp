// The model worker: `muster-model LIBRARY [ADDRESS SERVER_DEF]`. It runs SavedModels with the user's own TensorFlow
// library, and with the last two arguments a TensorFlow server too. Its standard input is its line to the client.
#include <malloc.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "model/camera.hpp"
#include "model/machine.hpp"
#include "model/replica.hpp"

namespace muster::model {
namespace {

constexpr int line = STDIN_FILENO;
constexpr unsigned closing_seconds = 2;
constexpr time_t connecting_seconds = 10;

bool receive_exactly(void* data, size_t size) {
  for (auto* next = static_cast<char*>(data); size > 0;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::recv(line, next, size, MSG_WAITALL));
    if (count <= 0) return false;
    next += count;
    size -= count;
  }
  return true;
}

std::optional<Request> receive() {
  static std::string bytes;
  uint32_t size = 0;
  if (!receive_exactly(&size, sizeof size)) return std::nullopt;
  bytes.resize(size);
  Request request;
  std::string_view rest = bytes;
  if (!receive_exactly(bytes.data(), size) || !decode(rest, request)) return std::nullopt;
  return request;
}

void send(const Reply& reply) {
  std::string bytes(sizeof(uint32_t), 0);
  encode(reply, bytes);
  const uint32_t size = bytes.size() - sizeof size;
  std::memcpy(bytes.data(), &size, sizeof size);
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(::send(line, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (count < 0) return;
    rest.remove_prefix(count);
  }
}

// TensorFlow would wait for ever for a server that is not there.
void check_listening(const std::string& address) {
  const size_t colon = address.rfind(':');
  const std::string host = address.starts_with('[') ? address.substr(1, colon - 2) : address.substr(0, colon);
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int unknown = ::getaddrinfo(host.c_str(), address.substr(colon + 1).c_str(), &hints, &found);
  std::string reason = ::gai_strerror(unknown);
  for (const addrinfo* entry = found; entry != nullptr && !reason.empty(); entry = entry->ai_next) {
    const int socket = ::socket(entry->ai_family, SOCK_STREAM, 0);
    const timeval patience{connecting_seconds};
    ::setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    const bool connected = ::connect(socket, entry->ai_addr, entry->ai_addrlen) == 0;
    reason = connected ? "" : std::strerror(errno == EINPROGRESS ? ETIMEDOUT : errno);
    ::close(socket);
  }
  if (found != nullptr) ::freeaddrinfo(found);
  if (!reason.empty()) throw std::runtime_error("cannot connect to " + address + ": " + reason);
}

// A thread that answers one replica's requests in their order.
class Desk {
 public:
  void add(Request request) {
    {
      const std::scoped_lock lock(mutex_);
      waiting_.emplace_back(std::move(request), steady_seconds());
    }
    filled_.notify_one();
  }

  // With a fault in place of a replica, that is the answer to everything.
  void open(std::optional<Replica> replica, std::string fault) {
    replica_ = std::move(replica);
    fault_ = std::move(fault);
    std::thread([this] {
      guard([this] { replica_->warm_up(); });
      while (true) answer(take());
    }).detach();
  }

 private:
  struct Letter {
    Request request;
    double arrived_at;
  };

  Letter take() {
    std::unique_lock lock(mutex_);
    filled_.wait(lock, [this] { return !waiting_.empty(); });
    Letter letter = std::move(waiting_.front());
    waiting_.pop_front();
    return letter;
  }

  void guard(const std::function<void()>& work) try {
    if (fault_.empty()) work();
  } catch (const std::exception& fault) {
    fault_ = fault.what();
  }

  void answer(Letter letter) {
    Request& request = letter.request;
    Reply reply{
        .subject = request.subject, .replica = request.replica, .id = request.id, .arrived_at = letter.arrived_at};
    if (request.subject == Subject::probe) guard([&] { replica_->probe(request, reply); });
    if (request.subject == Subject::close) {
      if (replica_) fault_.clear();
      guard([&] { replica_->close(); });
    }
    if (request.subject == Subject::run) guard([&] { replica_->run(std::move(request.pieces), reply); });
    size_t size = 0;
    for (Piece& piece : reply.pieces) {
      if (size + piece.size() > largest_message)
        piece = {.rows = piece.rows, .error = "its batch's outputs are over 60M"};
      size += piece.size();
    }
    for (Finding& finding : reply.findings) {
      if (finding.trace.size() > largest_message / 4) finding.trace.clear();
    }
    reply.fault = fault_;
    send(reply);
  }

  std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<Letter> waiting_;
  std::optional<Replica> replica_;
  std::string fault_;
};

void open_desks(const Setup& setup, const std::vector<Desk*>& desks) {
  try {
    for (const std::string& server : setup.peers) check_listening(server);
    auto replicas = make_replicas(setup);
    for (size_t index = 0; index < desks.size(); ++index) desks[index]->open(std::move(replicas[index]), {});
  } catch (const std::exception& fault) {
    for (Desk* desk : desks) desk->open(std::nullopt, fault.what());
  }
}

// `address` is that of its TensorFlow server, once it has one.
Reply answer_for_worker(const Request& request, std::string& address) {
  Reply reply{.subject = request.subject, .replica = request.replica, .id = request.id, .arrived_at = steady_seconds()};
  try {
    if (request.subject == Subject::machine) reply.machine = describe_machine();
    if (request.subject == Subject::reach) check_listening(request.words.at(0));
    if (request.subject == Subject::port) reply.port = free_port();
    if (request.subject == Subject::serve && address.empty()) {
      start_server(request.words.at(1));
      address = request.words.at(0);
    }
  } catch (const std::exception& fault) {
    reply.fault = fault.what();
  }
  reply.address = address;
  return reply;
}

void serve(std::string address) {
  auto& desks = *new std::map<uint32_t, Desk>;  // Their threads never end.
  while (auto request = receive()) {
    if (request->subject == Subject::capture) {
      static Camera& camera = *new Camera(send);
      camera.add(*std::move(request));
    } else if (request->subject == Subject::reach) {
      std::thread([asked = *std::move(request), address] mutable { send(answer_for_worker(asked, address)); }).detach();
    } else if (request->subject == Subject::address || request->subject >= Subject::machine) {
      send(answer_for_worker(*request, address));
    } else if (request->subject != Subject::setup) {
      desks.at(request->replica).add(*std::move(request));
    } else {
      const bool is_new = !desks.contains(request->replica);
      std::vector<Desk*> group(std::max<size_t>(request->setup->devices.size(), 1));
      for (uint32_t replica = request->replica; Desk*& desk : group) {
        desk = &desks[replica];
        desk->add({Subject::setup, replica++, request->id});
      }
      if (is_new) std::thread(open_desks, *std::move(request->setup), std::move(group)).detach();
    }
  }
}

// Each batch needs the same large tensors again. Taking them from the kernel each time costs a third of a CNN's time.
void keep_freed_memory() {
  ::mallopt(M_MMAP_MAX, 0);
  ::mallopt(M_TRIM_THRESHOLD, 1 << 30);
  // Other arenas than the first give memory back regardless.
  ::mallopt(M_ARENA_MAX, 1);
}

std::string from_hex(const std::string& hex) {
  std::string bytes;
  for (size_t at = 0; at < hex.size(); at += 2) bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  return bytes;
}

}  // namespace
}  // namespace muster::model

// TensorFlow cannot be shut down, so no destructor runs.
int main(int count, char** arguments) try {
  using namespace muster::model;
  if (count < 2) throw std::runtime_error("only Muster starts this program");
  keep_freed_memory();
  c::library = ::dlopen(arguments[1], RTLD_LAZY);
  if (c::library == nullptr) throw std::runtime_error(std::string("cannot load TensorFlow: ") + ::dlerror());
  if (count > 3) {
    start_server(from_hex(arguments[3]));
    Session::open({}).require_leased_gpus();
  }
  std::ignore = std::signal(SIGTERM, [](int) { ::shutdown(line, SHUT_RD); });
  serve(count > 3 ? arguments[2] : "");
  ::alarm(closing_seconds);
  close_server_sessions();
  // A worker is only ever told to end, and one that others told must not pass for finished.
  ::_exit(128 + SIGTERM);
} catch (const std::exception& fault) {
  std::ignore = std::fprintf(stderr, "%s\n", fault.what());
  ::_exit(1);
}
