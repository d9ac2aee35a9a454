#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace muster {

struct ProcessFacts {
  pid_t parent = 0;
  bool ended = false;    // A zombie.
  uint64_t started = 0;  // In ticks since boot. With the id, it names one process for good.
  uint64_t resident = 0;
  uint64_t busy_ticks = 0;  // On a processor, with those of the children that it has reaped.
};

std::optional<ProcessFacts> describe_process(pid_t process);

// All the machine's processes, at one look.
class ProcessTable {
 public:
  ProcessTable();

  std::vector<pid_t> tree(pid_t root) const;

 private:
  std::multimap<pid_t, pid_t> children_;
};

// `root` and all its living descendants.
std::vector<pid_t> process_tree(pid_t root);

// The memory that these processes hold if it passes `limit`. Pages that they share count once.
std::optional<uint64_t> memory_beyond(const std::vector<pid_t>& processes, uint64_t limit);

// Makes this process the parent of its descendants' orphans, so that `setsid` and double forks cannot escape it.
void adopt_orphans();

// Sends SIGKILL to all that is below this process.
void kill_descendants();

// Likewise, until none is left, and reaps them.
void end_descendants();

}  // namespace muster
