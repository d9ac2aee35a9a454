#include "engine/spark/conversation.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/socket.hpp"
#include "base/text.hpp"

namespace muster::spark {

Result<Conversation> Conversation::join(const Path& session_file) {
  const std::vector<std::string> words = split(TRY(read_file(session_file)), ' ');
  const auto port = words.size() == 2 ? parse_number<uint16_t>(words.front()) : std::nullopt;
  if (!port) return fail_usage(fmt("{} names no session", session_file.native()), "Call muster.spark.run from Python.");
  Socket socket = TRY(Socket::connect({"127.0.0.1", *port}, std::chrono::seconds(10)));
  TRY(socket.write(words.back() + "\n"));
  return Conversation(Fd(::fcntl(socket.descriptor(), F_DUPFD_CLOEXEC, 0)));
}

std::optional<Remark> Conversation::listen(std::optional<Duration> patience) {
  constexpr std::string_view mark = "muster ";
  while (true) {
    for (size_t end = 0; (end = unread_.find('\n')) != std::string::npos;) {
      const std::string line = unread_.substr(0, end);
      unread_.erase(0, end + 1);
      const size_t gap = line.find(' ', mark.size());
      if (!line.starts_with(mark) || gap == std::string::npos) continue;
      return Remark{line.substr(mark.size(), gap - mark.size()), line.substr(gap + 1)};
    }
    pollfd wanted{.fd = stream_.get(), .events = POLLIN};
    const int limit = patience ? static_cast<int>(std::max<int64_t>(patience->count(), 0)) : -1;
    if (TEMP_FAILURE_RETRY(::poll(&wanted, 1, limit)) <= 0) return std::nullopt;
    std::array<char, 4 * kibibyte> bytes{};
    const ssize_t count = TEMP_FAILURE_RETRY(::read(stream_.get(), bytes.data(), bytes.size()));
    if (count <= 0) return std::nullopt;
    unread_.append(bytes.data(), count);
  }
}

Result<> Conversation::order(const std::vector<std::string>& fields) const {
  return write_all(stream_.get(), muster::join(fields, "\t") + "\n", "to Spark's driver");
}

void Conversation::hang_up() const { ::shutdown(stream_.get(), SHUT_RDWR); }

}  // namespace muster::spark
