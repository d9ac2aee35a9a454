#include "base/process_tree.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace muster {
namespace {

uint64_t proportional_memory(pid_t process) {
  for (const auto& line : split(read_file(fmt("/proc/{}/smaps_rollup", process)).value_or(""), '\n')) {
    if (line.starts_with("Pss:")) return parse_number<uint64_t>(split(line, ' ')[1]).value_or(0) * kibibyte;
  }
  return 0;
}

}  // namespace

std::optional<ProcessFacts> describe_process(pid_t process) {
  const std::string line = read_file(fmt("/proc/{}/stat", process)).value_or("");
  // The name before them may hold spaces and brackets. proc(5) numbers these fields from 3.
  const auto fields = split(std::string_view(line).substr(line.rfind(')') + 1), ' ');
  if (fields.size() < 22) return std::nullopt;
  const auto field = [&](size_t number) { return parse_number<uint64_t>(fields[number - 3]).value_or(0); };
  return ProcessFacts{static_cast<pid_t>(field(4)), fields[0] == "Z", field(22), field(24) * ::getpagesize(),
                      field(14) + field(15) + field(16) + field(17)};
}

ProcessTable::ProcessTable() {
  for (const auto& name : list_folder("/proc").value_or(std::vector<std::string>{})) {
    const auto process = parse_number<pid_t>(name);
    if (const auto facts = process.and_then(describe_process)) children_.emplace(facts->parent, *process);
  }
}

std::vector<pid_t> ProcessTable::tree(pid_t root) const {
  std::vector<pid_t> found{root};
  for (size_t next = 0; next < found.size(); ++next) {
    for (auto [child, end] = children_.equal_range(found[next]); child != end; ++child) {
      // The look takes time, in which an id can pass to a descendant.
      if (child->second != root) found.push_back(child->second);
    }
  }
  return found;
}

std::vector<pid_t> process_tree(pid_t root) { return ProcessTable().tree(root); }

std::optional<uint64_t> memory_beyond(const std::vector<pid_t>& processes, uint64_t limit) {
  uint64_t resident = 0;
  for (const pid_t process : processes) resident += describe_process(process).value_or(ProcessFacts{}).resident;
  if (resident <= limit) return std::nullopt;
  // This walks page tables, so it only confirms what the cheap figure suggests.
  uint64_t held = 0;
  for (const pid_t process : processes) held += proportional_memory(process);
  return held > limit ? std::optional(held) : std::nullopt;
}

void adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

void kill_descendants() {
  for (const pid_t process : process_tree(::getpid())) {
    if (process != ::getpid()) ::kill(process, SIGKILL);
  }
}

void end_descendants() {
  while (true) {
    const pid_t reaped = ::waitpid(-1, nullptr, WNOHANG);
    if (reaped < 0) return;
    if (reaped > 0) continue;
    kill_descendants();
    std::this_thread::sleep_for(Duration(2));
  }
}

}  // namespace muster
