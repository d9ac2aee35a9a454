#include "engine/bootstrap/node.hpp"

#include <unistd.h>

#include "base/text.hpp"
#include "engine/bootstrap/pinned_tls.hpp"
#include "engine/detached/process.hpp"

namespace muster::bootstrap {
namespace {

constexpr Duration patience = std::chrono::seconds(20);
constexpr int cannot_execute = 126;

// The verdict and the secret.
Result<std::pair<Verdict, std::string>> present(const Voucher& voucher) {
  const auto tls = trust_only(voucher.fingerprint);
  Socket socket = TRY(Socket::connect(voucher.server, patience));
  TRY(socket.start_tls(tls.get()));
  TRY(socket.write(voucher.token));
  std::string head(1 + length_digits, '\0');
  TRY(socket.read_exactly(head));
  std::string secret(parse_number<size_t>(head.substr(1)).value_or(0), '\0');
  TRY(socket.read_exactly(secret));
  return std::pair(static_cast<Verdict>(head.front()), std::move(secret));
}

}  // namespace

std::string start_command(const Download& binary, std::string_view words) {
  return fmt("echo '{}  muster' | sha256sum -c >/dev/null || exit {}; exec ./muster {}", binary.sha256,
             std::to_underlying(Setback::wrong_binary), words);
}

std::expected<std::string, Setback> redeem(const Voucher& voucher) {
  // There is no second try, which would find the token spent and take it for stolen.
  auto reply = present(voucher);
  if (!reply) return std::unexpected(Setback::unreachable);
  if (reply->first == Verdict::granted) return std::move(reply->second);
  return std::unexpected(reply->first == Verdict::spent ? Setback::token_spent : Setback::token_invalid);
}

Result<Arrival> arrive() {
  const Voucher voucher = TRY(Voucher::parse(variable(voucher_variable).value_or("")));
  auto ticket = redeem(voucher);
  if (!ticket) {
    const int code = std::to_underlying(ticket.error());
    std::ignore = write_all(STDERR_FILENO, explain_exit(code, voucher.server)->message + "\n", "the error output");
    ::_exit(code);
  }
  // Not the engine's own folder for the task, which it shows to other users.
  return Arrival{.ticket = *std::move(ticket), .scratch = temporary_scratch(), .private_variables = {voucher_variable}};
}

std::optional<Error> explain_exit(int code, const Address& server) {
  switch (code) {
    case std::to_underlying(Setback::unreachable):
      return Error{fmt("the node could not reach the coordinator at {}", server.text()),
                   "The nodes must reach the submitting host on any port."};
    case std::to_underlying(Setback::token_invalid):
      return Error{"the node took so long to start that its token had expired", "Check the node's load and disks."};
    case std::to_underlying(Setback::wrong_binary):
      return Error{fmt("the binary that the node downloaded from {} failed its SHA-256 check", server.text()),
                   "Check that the node has `sha256sum`, and that no proxy changes what it downloads."};
    case std::to_underlying(Setback::token_spent):
      return Error{"somebody else had already used the node's token, and so has the job's key",
                   "Take the job's code and variables as read, and tell the cluster's administrator."};
    case cannot_execute:
      return Error{"the node could not run Muster's binary",
                   "It must have this machine's architecture, and a task's folder must not be mounted noexec."};
    default:
      return std::nullopt;
  }
}

}  // namespace muster::bootstrap
