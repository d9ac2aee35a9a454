#include "engine/slurm/borrowing.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <thread>

#include "base/text.hpp"
#include "engine/slurm/job_folder.hpp"
#include "engine/slurm/nodes.hpp"
#include "engine/slurm/request.hpp"
#include "job/gang.hpp"

namespace muster::slurm {
namespace {

constexpr Duration contact_period(10);
constexpr auto new_allocation = "--engine-option allocation=new";

}  // namespace

Result<std::optional<Allocation>> find_current_allocation(const Job& job) {
  if (const auto given = job.engine_options().find(allocation_option); given != job.engine_options().end()) {
    if (to_lower(given->second) == "new") return std::nullopt;
    return fail_usage(fmt("engine option `allocation` cannot be `{}`", given->second), "Its one value is `new`.");
  }
  const auto id = variable("SLURM_JOB_ID");
  if (!id) return std::nullopt;
  const auto state = query_job(*id);
  if (!state && !is_absent(state)) return Failure(state.error());
  if (!state || state->state != "RUNNING") {
    return fail_usage(fmt("SLURM_JOB_ID names the allocation {}, which is not running", *id),
                      fmt("Unset it, or give {}.", new_allocation));
  }
  return TRY(describe_allocation(*id, state->nodes, variable("SLURM_JOB_CPUS_PER_NODE").value_or(""), state->cpus));
}

Result<> check_fit(const Job& job, const Allocation& allocation, Words& warnings) {
  uint32_t wanted = 0;
  for (const Slot& slot : Gang(job).slots) wanted += slot.resources.cpus();
  uint32_t total = 0;
  uint32_t most = 0;
  for (const auto& node : allocation.nodes()) {
    total += node.cpus();
    most = std::max(most, node.cpus());
  }
  if (wanted > total || cpus_per_slot(job) > most) {
    return fail_usage(
        fmt("the job needs {}, {} of them on one node, and this allocation ({}) has {}, at most {} on one",
            count_of(wanted, "core"), cpus_per_slot(job), allocation.id(), total, most),
        fmt("Lower --workers or --cpus, or give {}.", new_allocation));
  }
  const bool asks =
      !job.queue().empty() || !job.account().empty() || !job.hosts().empty() || !job.engine_options().empty();
  if (asks) {
    warnings.push_back(fmt("using the current allocation ({}), so no option for Slurm applies; {} asks for another",
                           allocation.id(), new_allocation));
  }
  return {};
}

Words coordinator_step(const Job& job) {
  const Facts facts = facts_of(job);
  Words words =
      step_command(facts, facts.borrowed().id(), facts.borrowed().nodes(0).name(), name_of(job), "coordinator");
  words.insert(words.begin() + 1, "--immediate=60");
  return words;
}

Result<> start_coordinator_step(const Job& job, std::string_view ticket) {
  const JobFolder folder(job);
  TRY(make_folders(folder.output().parent_path()));
  const Fd output = TRY(open_file(folder.output(), O_WRONLY | O_CREAT | O_APPEND));
  const Fd input = TRY(memory_file(frame_ticket(ticket)));
  const pid_t step = TRY(spawn({.arguments = coordinator_step(job),
                                .variables = submission_variables(),
                                .folder = "/",
                                .input = input.get(),
                                .output = output.get(),
                                .errors = output.get(),
                                .own_session = true}));
  for (bool ended = false; !TRY(folder.contact()); ended = ::waitpid(step, nullptr, WNOHANG) != 0) {
    if (ended) {
      return fail(fmt("srun did not start the coordinator: {}", join(split(TRY(folder.read_output()), '\n'), "; ")),
                  "If the nodes do not see staging, give --staging a folder on a disk that they share with this host.");
    }
    std::this_thread::sleep_for(contact_period);
  }
  return {};
}

Result<Words> list_steps(const Job& job) {
  auto listed = ask(about_job({"squeue", "--noheader", "--steps", "--format=%i %j"}, facts_of(job).borrowed().id()));
  if (is_absent(listed)) return Words{};
  Words steps;
  for (const auto& line : split(TRY(std::move(listed)), '\n')) {
    if (line.ends_with(" " + name_of(job))) steps.push_back(line.substr(0, line.find(' ')));
  }
  return steps;
}

}  // namespace muster::slurm
