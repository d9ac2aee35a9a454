#include "hadoop/data_node.hpp"

#include <array>

#include "base/text.hpp"

namespace muster::hadoop {
namespace {

constexpr Duration usual_verdict_time = std::chrono::milliseconds(15);
// Each look at the file costs the NameNode, so a large upload is given time to drain from the sockets' buffers.
constexpr size_t slow_bytes_per_ms = 8 * kibibyte;
constexpr Duration longest_drain = std::chrono::milliseconds(500);
constexpr size_t longest_verdict = mebibyte;

// A DataNode starts every answer to an upload with "100 Continue", asked for or not.
std::optional<HttpResponse> final_response(std::string_view answer) {
  constexpr std::string_view version = "HTTP/1.1 ";
  constexpr std::string_view blank_line = "\r\n\r\n";
  while (answer.starts_with(version) && answer.contains(blank_line)) {
    const int status = parse_number<int>(answer.substr(version.size(), 3)).value_or(0);
    answer.remove_prefix(answer.find(blank_line) + blank_line.size());
    if (status >= 200) return HttpResponse{.status = status, .body = std::string(answer)};
  }
  return std::nullopt;
}

Result<> send(Socket& socket, const std::string& target, const Body& body) {
  TRY(socket.write(fmt("PUT {} HTTP/1.1\r\nHost: {}\r\nContent-Length: {}\r\nConnection: close\r\n{}: 1\r\n\r\n",
                       target, socket.peer().text(), body.size, forgery_guard)));
  for (uint64_t offset = 0; offset < body.size;) {
    const std::string_view piece = TRY(body.piece_at(offset));
    if (piece.empty()) return fail("a file shrank during its upload");
    TRY(socket.write(piece));
    offset += piece.size();
  }
  return {};
}

}  // namespace

Body Body::of(std::string_view data) {
  return {data.size(), [data](uint64_t offset) -> Result<std::string_view> { return data.substr(offset); }};
}

Result<std::string> download(Socket& socket, const std::string& target) {
  HttpResponse response = TRY(http_exchange(socket, {.target = target}));
  TRY(check_reply(response, socket.peer()));
  return std::move(response.body);
}

Result<> upload(Socket& socket, const std::string& target, const Body& body, Duration patience,
                const std::function<bool()>& is_stored) {
  auto sent = send(socket, target, body);  // If it hung up early, its answer says why.
  const Duration least_pause = std::clamp(Duration(body.size / slow_bytes_per_ms), usual_verdict_time, longest_drain);
  std::string answer;
  std::array<char, 4096> buffer{};
  for (Duration waited{}; waited < (sent ? patience : usual_verdict_time) && answer.size() < longest_verdict;) {
    const Duration pause = std::max(least_pause, waited / 4);
    socket.set_patience(pause);
    const auto count = socket.read_some(buffer);
    if (count == 0) break;
    if (!count && sent && is_stored()) return {};
    if (!count) waited += pause;
    answer.append(buffer.data(), count.value_or(0));
  }
  const auto verdict = final_response(answer);
  if (verdict) TRY(check_reply(*verdict, socket.peer()));
  if (!sent || (verdict && verdict->status < 300)) return sent;
  return fail(Error::Kind::unreachable, fmt("{} did not confirm the upload", socket.peer().text()));
}

}  // namespace muster::hadoop
