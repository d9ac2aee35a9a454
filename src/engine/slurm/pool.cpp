#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "engine/slurm/commands.hpp"
#include "engine/slurm/job_folder.hpp"
#include "engine/slurm/nodes.hpp"
#include "engine/slurm/request.hpp"
#include "engine/slurm/slurm.hpp"

namespace muster::slurm {
namespace {

using namespace std::chrono_literals;

constexpr Duration clock_period = 5min;  // The time limit can be changed while the job runs.
constexpr Duration retry_period = 15s;
constexpr Duration leaving_patience = 30s;  // For agents to remove their folders.

// The address by which Slurm itself reaches this node; its host name may be known to no other.
std::string node_address() {
  const std::string node = variable("SLURMD_NODENAME").value_or("");
  const auto said = ask({"sinfo", "--noheader", "--all", "--Node", "--nodes=" + node, "--format=%o"});
  const auto addresses = split(said.value_or(""), '\n');
  return addresses.empty() ? host_name() : addresses.front();
}

// Shared with the threads that wait for each srun, which a dead node can keep for longer than the pool lasts.
struct Steps {
  struct Held {
    size_t node;
    Fd input;  // The agent ends when this closes.
  };

  std::mutex mutex;
  std::condition_variable ended;
  std::map<AllocationId, Held> held;
  size_t running = 0;
  Pool::Events events;

  void watch(AllocationId id, pid_t srun, const Fd& errors) {
    const ExitStatus status = wait_for(srun);
    ::lseek(errors.get(), 0, SEEK_SET);
    const auto said = split(read_to_end(errors.get(), "srun's errors").value_or(""), '\n');
    Error reason{fmt("its step {}: {}", status.describe(), join(said, "; "))};
    if (reason.message.contains("execve()")) reason.hint = "Give --staging a folder that all the nodes see.";
    if (reason.message.contains(wrong_format)) reason.hint = wrong_format_hint;
    const std::lock_guard lock(mutex);
    --running;
    ended.notify_all();
    if (held.erase(id) > 0) events.lost(id, reason);
  }
};

class SlurmPool final : public Pool {
 public:
  SlurmPool(Job job, Allocation allocation) : job_(std::move(job)), allocation_(std::move(allocation)) {}
  ~SlurmPool() override { std::ignore = release_all(); }

  Result<std::string> open(uint16_t port, Events events) override {
    steps_->events = std::move(events);
    std::string host = node_address();
    TRY(folder_.put_contact(Address{host, port}.text()));
    clock_ = std::jthread([this](const std::stop_token& stop) { watch_clock(stop); });
    return host;
  }

  void request(AllocationId id, const Resources& /*resources*/, std::string ticket) override {
    if (const auto started = start(id, ticket); !started) steps_->events.lost(id, started.error());
  }

  void release(AllocationId id) override {
    const std::lock_guard lock(steps_->mutex);
    steps_->held.erase(id);
  }

  Duration notice() const override { return Duration(facts_.kill_wait_ms()); }

  Result<> close(Ending ending, const std::string& summary) override {
    clock_ = {};
    TRY(ending == Ending::interrupted ? folder_.put_contact("") : remove_tree(folder_.ticket()));
    std::unique_lock lock = release_all();
    steps_->ended.wait_for(lock, leaving_patience, [this] { return steps_->running == 0; });
    lock.unlock();
    if (facts_.has_borrowed() || ending == Ending::succeeded) return {};
    if (ending == Ending::stopped) return ask(about_job({"scancel"}, allocation_.id())).transform([](const auto&) {});
    if (ending == Ending::interrupted) await_preemption();
    // Slurm records the exit code.
    return fail(summary);
  }

 private:
  std::unique_lock<std::mutex> release_all() {
    std::unique_lock lock(steps_->mutex);
    steps_->held.clear();
    return lock;
  }

  Result<> start(AllocationId id, std::string_view ticket) {
    Pipe input = TRY(make_pipe());
    Fd errors = TRY(memory_file({}));
    TRY(write_all(input.write.get(), frame_ticket(ticket), "the ticket"));
    const std::lock_guard lock(steps_->mutex);
    std::vector<uint32_t> slots(allocation_.nodes_size());
    for (const auto& [other, step] : steps_->held) ++slots[step.node];
    const size_t node = choose_node(allocation_, slots, cpus_per_slot_);
    const std::string& host = allocation_.nodes(node).name();
    const pid_t srun = TRY(spawn({.arguments = step_command(facts_, allocation_.id(), host, name_of(job_), "agent"),
                                  .variables = command_variables(),
                                  .input = input.read.get(),
                                  .errors = errors.get(),
                                  .parent_death_signal = SIGTERM}));
    steps_->held[id] = {node, std::move(input.write)};
    ++steps_->running;
    steps_->events.granted(id, host);
    std::thread([steps = steps_, id, srun, errors = std::move(errors)] { steps->watch(id, srun, errors); }).detach();
    return {};
  }

  // Slurm's own --signal comes up to a minute early, and not at all in an allocation that is not ours.
  void watch_clock(const std::stop_token& stop) {
    Duration pause{};
    do {
      const auto state = query_job(allocation_.id());
      pause = state ? clock_period : retry_period;
      if (!state || !state->time_limit || !state->time_left) continue;
      const Duration spare = *state->time_left - warning_lead(*state->time_limit, Duration(job_.grace_ms()));
      if (spare <= 0ms) {
        return steps_->events.warned({fmt("it was stopped {} before Slurm's time limit of {}",
                                          format_duration(*state->time_left), format_duration(*state->time_limit)),
                                      facts_.has_borrowed() ? "Ask for a longer allocation." : "Raise --time."});
      }
      pause = std::min(spare, clock_period);
    } while (sleep_unless_stopped(pause, stop));
  }

  // Slurm 22.05 does not requeue a job that ends by itself within a preemption's grace time.
  void await_preemption() const {
    std::ignore = std::signal(SIGTERM, SIG_DFL);
    while (true) {
      const auto state = query_job(allocation_.id());
      if (!state || state->state != "RUNNING" || !state->is_preempted) return;
      std::this_thread::sleep_for(retry_period);
    }
  }

  Job job_;
  Facts facts_ = facts_of(job_);
  JobFolder folder_{job_};
  uint32_t cpus_per_slot_ = cpus_per_slot(job_);
  Allocation allocation_;
  std::shared_ptr<Steps> steps_ = std::make_shared<Steps>();
  std::jthread clock_;
};

}  // namespace

Result<std::unique_ptr<Pool>> make_pool(const Job& job, const Arrival& /*arrival*/) {
  const Facts facts = facts_of(job);
  if (facts.has_borrowed()) return std::make_unique<SlurmPool>(job, facts.borrowed());
  const auto given = [](const char* name) { return variable(name).value_or(""); };
  auto own =
      describe_allocation(given("SLURM_JOB_ID"), given("SLURM_JOB_NODELIST"), given("SLURM_JOB_CPUS_PER_NODE"), 0);
  return std::make_unique<SlurmPool>(job, TRY(std::move(own)));
}

}  // namespace muster::slurm
