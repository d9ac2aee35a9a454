#include "cli/summary.hpp"

#include <algorithm>
#include <array>

#include "base/architecture.hpp"
#include "base/text.hpp"
#include "cli/terminal.hpp"
#include "client/results.hpp"
#include "job/gang.hpp"
#include "job/pythons.hpp"
#include "staging/job_files.hpp"

namespace muster {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string describe_results(const Record& record, const Status& status) {
  const Job& job = record.job();
  if (job.layout() == Job::IN_PLACE) return fmt("in place, in {}", job.folder());
  if (const auto folder = results_place(record)) return short_path(*folder);
  if (!has_ended(status)) return fmt("will go to {}", short_path(job.output_folder()));
  return status.results_size() == 0 ? "none" : fmt("in staging; `muster fetch {}` brings them", job.id());
}

std::vector<std::string> gpu_row(const std::string& task, const TaskGpu& gpu) {
  const auto size = [](bool known, uint64_t bytes) { return known ? format_size(bytes) : "?"; };
  return {task, gpu.uuid(), gpu.name() + (gpu.share() < gpu::whole ? fmt(" ({}%)", gpu.share()) : ""),
          fmt("{} of {}", size(gpu.has_memory_used(), gpu.memory_used()), size(gpu.memory() > 0, gpu.memory())),
          gpu.has_busy_percent() ? fmt("{}%", gpu.busy_percent()) : "?"};
}

void add_shipping_rows(const Draft& draft, Rows& rows) {
  uint64_t bytes = 0;
  size_t files = 0;
  for (const Item& item : draft.code.listing.items) {
    if (item.kind != Item::Kind::file) continue;
    bytes += item.stat.size;
    ++files;
  }
  rows.push_back({"code", fmt("{}, {}", count_of(files, "file"), format_size(bytes))});
  for (const LeftOut& item : draft.code.left_out) {
    if (!item.routine) rows.push_back({"left out", fmt("{} ({})", item.path, item.reason)});
  }
  for (const Placement& link : draft.links) rows.push_back({"linked", link.destination()});
  for (const Placement& file : draft.job.files())
    rows.push_back({"file", fmt("{} as {}", file.source(), file.destination())});
  for (const Placement& mount : draft.job.mounts()) {
    rows.push_back({"mount", fmt("{} as {}", mount.source(), mount.destination())});
  }
  rows.push_back({"staging", draft.launcher->reach_staging(draft.job)->location()});
  rows.push_back({"results", draft.job.output_folder()});
}

}  // namespace

std::string describe_state(const Status& status) {
  return phase_name(status.phase()) + (status.detail().empty() ? "" : ": " + status.detail());
}

std::string describe_command(const Job& job) {
  std::vector<std::string> words;
  for (const auto& word : job.command()) words.push_back(shell_quote(word));
  std::string text = join(words, " ");
  std::ranges::replace_if(text, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, ' ');
  return text;
}

std::string describe_job(const Record& record, const Status& status) {
  const Job& job = record.job();
  Rows rows{{"job", job.id()}, {"state", describe_state(status)}};
  if (has_ended(status)) rows.push_back({"exit code", std::to_string(status.exit_code())});
  if (status.has_cause()) rows.push_back({"cause", status.cause().message()});
  rows.push_back({"command", describe_command(job)});
  if (!job.image().empty()) rows.push_back({"image", job.image()});
  rows.push_back({"on", fmt("{} ({})", job.cluster(), record.handle())});
  rows.push_back({"time", format_duration(elapsed(job, status))});
  if (job.max_restarts() > 0) rows.push_back({"attempt", fmt("{} of {}", status.attempt(), job.max_restarts() + 1)});
  rows.push_back({"results", describe_results(record, status)});
  if (status.tasks().empty()) return tabulate(rows);

  Rows tasks{{"TASK", "HOST", "STATE"}};
  Rows gpus{{"TASK", "GPU", "MODEL", "MEMORY", "BUSY"}};
  for (const auto& task : status.tasks()) {
    const std::string code = task.state() == Status::Task::EXITED ? fmt(" with code {}", task.exit_code()) : "";
    tasks.push_back({task.name(), task.host().empty() ? "-" : task.host(), state_name(task.state()) + code});
    for (const TaskGpu& gpu : task.gpus()) gpus.push_back(gpu_row(task.name(), gpu));
  }
  return tabulate(rows) + "\n" + tabulate(tasks) + (gpus.size() > 1 ? "\n" + tabulate(gpus) : "");
}

std::string describe_draft(const Draft& draft) {
  const Job& job = draft.job;
  Rows rows{{"on", job.cluster()}, {"command", describe_command(job)}, {"folder", job.folder()}};
  const bool ships_python = job.layout() == Job::SHIPPED && !draft.shared_python;
  if (!job.python().empty() && has_nodes_of(job, own_architecture.name)) {
    rows.push_back({"python", job.python() + (ships_python ? " (shipped)" : "")});
  }
  for (const auto& [architecture, python] : job.foreign_pythons()) {
    rows.push_back(
        {"python", fmt("{} for {}", python.empty() ? "the nodes' own" : python + " (shipped)", architecture)});
  }
  if (!job.image().empty()) rows.push_back({"image", job.image()});
  if (!job.modules().empty()) rows.push_back({"modules", join(job.modules(), " ")});
  for (const Role& role : job.roles()) {
    rows.push_back({role.name(), fmt("{} x {}", role.count(), describe_resources(role.resources()))});
  }
  for (const Variable& variable : job.variables()) rows.push_back({"variable", variable.name()});
  if (job.layout() != Job::IN_PLACE) add_shipping_rows(draft, rows);
  return fmt("{}\nThe request to {}:\n{}\n", tabulate(rows), job.engine(), trim(draft.request));
}

std::string describe_timings(const Timings& timings) {
  auto steps = timings.steps();
  std::ranges::stable_sort(steps, {}, &Timings::Step::start);
  const auto seconds = [](Duration time) { return fmt("{:7.3f}s", std::chrono::duration<double>(time).count()); };
  Rows rows{{"STEP", "    FROM", "      TO", "    TOOK"}};
  for (const auto& step : steps)
    rows.push_back({step.name, seconds(step.start), seconds(step.end), seconds(step.end - step.start)});
  return tabulate(rows);
}

}  // namespace muster
