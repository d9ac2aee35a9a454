#include "agent/usage_meter.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/process_tree.hpp"

namespace muster {
namespace {

constexpr Duration shortest_gap = std::chrono::seconds(1);
constexpr Duration longest_gap = std::chrono::minutes(1);
constexpr int gaps_in_age = 30;

// Of several GPUs, the busiest counts, and all their memory.
void add_gpu_usage(const Report& report, Log::Usage& usage) {
  for (const TaskGpu& gpu : report.gpus()) {
    if (gpu.task() != usage.task()) continue;
    if (gpu.has_busy_percent()) usage.set_gpu_busy_percent(std::max(usage.gpu_busy_percent(), gpu.busy_percent()));
    if (gpu.has_memory_used()) usage.set_gpu_memory(usage.gpu_memory() + gpu.memory_used());
  }
}

}  // namespace

UsageMeter::UsageMeter(Loop& loop, const TaskGroup& tasks, const Report& report, std::function<void(const Log&)> wrote)
    : loop_(loop), tasks_(tasks), report_(report), wrote_(std::move(wrote)) {
  await_reading();
}

void UsageMeter::await_reading() {
  const Duration gap = std::clamp((read_at_ - started_at_) / gaps_in_age, shortest_gap, longest_gap);
  timer_ = loop_.after(gap, [this] { take_reading(); });
}

void UsageMeter::take_reading() {
  if (tasks_.is_empty()) return;
  const ProcessTable table;
  const Duration before = std::exchange(read_at_, steady_time());
  const double ticks_passed = std::chrono::duration<double>(read_at_ - before).count() * ::sysconf(_SC_CLK_TCK);
  const Duration now = unix_time();
  Log log;
  for (const auto& [task, root] : tasks_.main_processes()) {
    Log::Usage& usage = *log.add_usages();
    uint64_t busy = 0;
    for (const pid_t process : table.tree(root)) {
      const ProcessFacts facts = describe_process(process).value_or(ProcessFacts{});
      busy += facts.busy_ticks;
      usage.set_memory(usage.memory() + facts.resident);
    }
    // An orphan takes its ticks with it.
    const uint64_t fresh = busy - std::min(busy, std::exchange(busy_ticks_[task], busy));
    usage.set_task(task);
    usage.set_at_ms(now.count());
    usage.set_cpu_percent(100 * fresh / ticks_passed);
    add_gpu_usage(report_, usage);
  }
  await_reading();
  wrote_(log);
}

}  // namespace muster
