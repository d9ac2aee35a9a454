#include "engine/yarn/diagnostics.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace muster::yarn {
namespace {

struct Meaning {
  int32_t status;
  std::string_view what;
  std::string_view hint;
};

constexpr std::string_view restart_hint = "Pass --max-restarts to carry on after such a loss.";

constexpr auto meanings = std::to_array<Meaning>({
    {-100, "was lost with its node, or taken back by YARN", restart_hint},
    {-101, "was lost with its node's disks", restart_hint},
    {-102, "was preempted for another queue's job", restart_hint},
    {-103, "was killed for passing YARN's virtual-memory limit",
     "Raise --memory, or ask the administrator to set yarn.nodemanager.vmem-check-enabled to false."},
    {-104, "was killed for passing its memory limit", "Raise --memory."},
    {-105, "was stopped at the coordinator's request", ""},
    {-106, "was stopped by the ResourceManager", restart_hint},
    {-107, "was stopped as its application ended", ""},
    {-108, "was evicted by its NodeManager", restart_hint},
    {-1000, "could not be set up", "Check that the node has disk space and can read the staging folder in HDFS."},
    {126, "could not run Muster's binary",
     "The node must have this machine's architecture, and yarn.nodemanager.local-dirs must not be mounted noexec."},
    {137, "was killed by SIGKILL", "If the node ran out of memory, raise --memory."},
    {143, "was ended by SIGTERM", ""},
    {154, "was lost when its NodeManager restarted", restart_hint},
});

// What follows the first `mark`, or nothing.
std::string_view after(std::string_view text, std::string_view mark) {
  const size_t at = text.find(mark);
  return at == std::string_view::npos ? "" : text.substr(at + mark.size());
}

std::string_view before(std::string_view text, std::string_view mark) { return text.substr(0, text.find(mark)); }

// The first line that says something, less its "[TIME]".
std::string first_line(std::string_view diagnostics) {
  for (const std::string& line : split(diagnostics, '\n')) {
    const std::string_view words = trim(line.starts_with('[') ? after(line, "]") : std::string_view(line));
    if (!words.empty() && words != "N/A") return std::string(words);
  }
  return {};
}

// The NodeManager quotes the tails of its launch script's errors and of ours, and then says it all again.
std::string error_output(std::string_view diagnostics) {
  const std::string_view once =
      before(after(diagnostics, " bytes of prelaunch.err :"), "Container exited with a non-zero exit code");
  std::vector<std::string> lines = split(once, '\n');
  std::erase_if(lines, [](const std::string& line) {
    return line.ends_with(" bytes of stderr :") || (line.starts_with('[') && after(line, "]").empty());
  });
  return join(lines, "\n");
}

std::string_view detail_of_memory_kill(std::string_view diagnostics) {
  return trim(before(before(after(diagnostics, "Current usage:"), ". Killing"), "\n"));
}

// The hints for a task's container speak of options that do not reach the coordinator's.
std::string why_coordinator_ended(int32_t status, std::string_view diagnostics) {
  Error error = explain_exit("the coordinator's container", status, diagnostics);
  if (error.hint.contains("--memory")) error.hint = "Raise --engine-option am-memory.";
  return error.hint.empty() || error.hint == restart_hint ? error.message : fmt("{}\n{}", error.message, error.hint);
}

std::string why_gone(const Report& report) {
  const std::string_view diagnostics = report.diagnostics();
  const auto status = parse_number<int32_t>(trim(before(after(diagnostics, "exitCode:"), "\n")));
  if (report.state() == Report::FAILED && status) {
    const auto cause = before(after(diagnostics, "Diagnostics:"), "For more detailed output");
    return why_coordinator_ended(*status, cause);
  }
  const bool killed = report.state() == Report::KILLED || report.final_status() == FINAL_KILLED;
  const auto* const ending = killed ? "was killed" : report.final_status() == FINAL_SUCCEEDED ? "succeeded" : "failed";
  const std::string detail = first_line(diagnostics);
  return fmt("the YARN application {}{}{}", ending, detail.empty() ? "" : ": ", detail);
}

std::string why_waiting(const Report& report) {
  // What follows these marks changes with every node that the scheduler looks at.
  const std::string line = first_line(report.diagnostics());
  const std::string_view detail = trim(before(before(line, "Details :"), "Last Node which"));
  if (detail.empty() || to_lower(detail).contains("am container")) return "YARN is starting the coordinator";
  if (detail.ends_with("waiting for resources to be assigned for AM.")) {
    return fmt("queue `{}` has yet to find room for the coordinator", report.queue());
  }
  return fmt("queue `{}` holds the job back: {}", report.queue(), detail);
}

}  // namespace

Error explain_exit(std::string_view subject, int32_t status, std::string_view diagnostics) {
  const auto meaning = std::ranges::find(meanings, status, &Meaning::status);
  Error error = meaning == meanings.end() ? Error{fmt("{} exited with code {}", subject, status)}
                                          : Error{fmt("{} {}", subject, meaning->what), std::string(meaning->hint)};
  std::string detail(detail_of_memory_kill(diagnostics));
  if (detail.empty()) detail = status < 0 ? first_line(diagnostics) : error_output(diagnostics);
  if (!detail.empty()) error.message += (detail.contains('\n') ? ":\n" : ": ") + detail;
  return error;
}

Whereabouts read_report(const Report& report) {
  using enum Whereabouts::State;
  if (report.state() >= Report::FINISHED) return {.state = gone, .reason = why_gone(report)};
  if (report.state() != Report::RUNNING || report.port() <= 0) return {.state = waiting, .reason = why_waiting(report)};
  return {.state = running, .coordinator = {report.host(), static_cast<uint16_t>(report.port())}};
}

}  // namespace muster::yarn
