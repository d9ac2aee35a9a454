#include "engine/mesos/diagnostics.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "engine/bootstrap/node.hpp"

namespace muster::mesos {
namespace {

constexpr std::string_view address_hint =
    "The agents must reach this machine on any port. If they know it by another address, give that with "
    "--engine-option address=HOST.";
constexpr std::string_view restart_hint = "Pass --max-restarts to carry on after such a loss.";

struct Meaning {
  std::string_view mark;  // In the reason, the state or the message. The first that matches stands.
  std::string_view what;
  std::string_view hint;
};

constexpr auto meanings = std::to_array<Meaning>({
    {"Failed to fetch", "the node could not download Muster's binary", address_hint},
    {"REASON_CONTAINER_LIMITATION_MEMORY", "Mesos killed it for passing its memory limit", "Raise --memory."},
    {"REASON_CONTAINER_LIMITATION", "Mesos killed it for passing a limit", ""},
    {"REASON_TASK_UNAUTHORIZED", "Mesos does not let this principal run tasks as this user",
     "Name another account with --engine-option user=NAME."},
    {"Failed to chown", "the node could not set up its sandbox",
     "If the node lacks your account, name one that it has with --engine-option user=NAME."},
    {"REASON_EXECUTOR_REGISTRATION_TIMEOUT", "the node took too long to start it", address_hint},
    {"REASON_AGENT_DRAINING", "its node is being drained", restart_hint},
    {"TASK_UNREACHABLE", "the master lost touch with its node", restart_hint},
    {"TASK_ERROR", "Mesos refused its task", ""},
    {"TASK_DROPPED", "Mesos dropped its task", restart_hint},
    {"TASK_KILLED", "Mesos killed its task", restart_hint},
    {"TASK_FAILED", "its Mesos task failed", "The file `stderr` in the task's Mesos sandbox may say more."},
    {"", "its Mesos task has gone", restart_hint},
});

// The command executor gives the code nowhere but in these words.
std::optional<int> exit_code_in(std::string_view message) {
  constexpr std::string_view lead = "Command exited with status ";
  return message.starts_with(lead) ? parse_number<int>(message.substr(lead.size())) : std::nullopt;
}

}  // namespace

Error explain(const event::Refusal& refusal) {
  const std::string& message = refusal.message;
  if (message.contains("has been removed")) {
    return {"the Mesos master has removed the job's framework",
            "Either an operator tore it down, or the master was out of reach for longer than --engine-option "
            "failover-timeout.",
            Error::Kind::absent};
  }
  return {"the Mesos master refused the job: " + message,
          to_lower(message).contains("role") ? "Give a role that you may use with --queue." : ""};
}

Error explain(const event::Update& update, const Address& server) {
  const auto code = exit_code_in(update.message);
  if (auto setback = code ? bootstrap::explain_exit(*code, server) : std::nullopt) {
    if (code == std::to_underlying(bootstrap::Setback::unreachable)) setback->hint = address_hint;
    return *setback;
  }
  const std::string words = fmt("{} {} {}", update.reason, update.state, update.message);
  const Meaning& meaning =
      *std::ranges::find_if(meanings, [&](const Meaning& one) { return words.contains(one.mark); });
  // A memory kill goes on for a page of statistics.
  const std::string_view detail = trim(std::string_view(update.message).substr(0, update.message.find('\n')));
  return {fmt("{}{}{}", meaning.what, detail.empty() ? "" : ": ", detail), std::string(meaning.hint)};
}

bool dooms_job(const event::Update& update) {
  return update.state == "TASK_ERROR" ||
         exit_code_in(update.message) == std::to_underlying(bootstrap::Setback::token_spent);
}

}  // namespace muster::mesos
