#include "engine/spark/diagnostics.hpp"

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "engine/bootstrap/node.hpp"

namespace muster::spark {
namespace {

// What follows `mark`, up to the first of `ends`.
std::string_view between(std::string_view text, std::string_view mark, std::string_view ends) {
  const size_t start = text.find(mark);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + mark.size());
  return trim(text.substr(0, text.find_first_of(ends)));
}

StageFailure explain_exit(std::string_view words, std::optional<uint32_t> task, const Address& server) {
  const int code = parse_number<int>(words.substr(0, words.find(':'))).value_or(0);
  if (code == 128 + SIGKILL || code == 128 + SIGTERM) return {{"Muster's process on its executor was killed"}, task};
  Error reason = bootstrap::explain_exit(code, server).value_or(Error{fmt("Muster exited with code {}", words)});
  if (code == std::to_underlying(bootstrap::Setback::unreachable)) {
    reason.hint += " If they know it by another name, give that with --engine-option address=HOST.";
  }
  reason.message = "a Spark task could not start: " + reason.message;
  return {reason};
}

}  // namespace

StageFailure explain_stage(std::string_view account, const Address& server) {
  // As in "barrier task ResultTask(0, 1) finished unsuccessfully", which gives the stage and the partition.
  const auto task = parse_number<uint32_t>(between(between(account, "barrier task ResultTask(", ")"), ",", ""));
  if (const auto words = between(account, "muster exited with ", "\t"); !words.empty()) {
    return explain_exit(words, task, server);
  }
  if (account.contains("ExecutorLostFailure")) {
    return {{fmt("Spark lost its executor: {}", between(account, "Reason: ", "\t"))}, task};
  }
  const std::string_view cause = task ? between(account, "unsuccessfully.\t", "\t") : between(account, "", "\t");
  return {{fmt("Spark ended the job: {}", cause)}};
}

std::string find_complaint(std::string_view log) {
  const std::vector<std::string> lines = split(log, '\n');
  for (const std::string_view mark : {"Exception in thread", " ERROR ", "Error", "No such file"}) {
    const auto found = std::ranges::find_if(lines, [&](const std::string& line) { return line.contains(mark); });
    if (found != lines.end()) return mark == " ERROR " ? found->substr(found->find(mark) + mark.size()) : *found;
  }
  return lines.empty() || lines.back().contains(" INFO ") || lines.back().contains(" WARN ") ? "" : lines.back();
}

}  // namespace muster::spark
