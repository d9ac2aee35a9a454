#pragma once

#include <optional>

#include "base/process.hpp"
#include "base/units.hpp"
#include "engine/slurm/facts.pb.h"

// Slurm is driven through the site's own commands, which know its version, plugins and authentication.
namespace muster::slurm {

using Words = std::vector<std::string>;

// What a shell and `srun` say of Muster's binary on a node of another architecture, and the answer to it.
constexpr auto wrong_format = "Exec format error";
constexpr auto wrong_format_hint =
    "The node must have this machine's architecture. Choose such nodes with --partition or --hosts, or submit from one "
    "like them.";

// What a job starts with on its nodes: little more than a fresh login has.
Variables submission_variables();

// Ours, less those by which Slurm's commands would take on the options of the job that we run in.
Variables command_variables();

// Its output. An error has the command's own words, and is `absent` for a job that Slurm has forgotten.
Result<std::string> ask(Words words, Variables variables = command_variables());

// `words`, and the options that name a job. A handle is "ID" or "ID;CLUSTER".
Words about_job(Words words, std::string_view handle);

struct JobState {
  std::string state;  // "PENDING"
  std::string reason;
  std::string nodes;  // "node-[1-4]"
  uint32_t cpus = 0;
  std::optional<Duration> time_limit;
  std::optional<Duration> time_left;
  bool is_preempted = false;

  bool has_ended() const;
};

Result<JobState> query_job(std::string_view handle);

// "[[DAYS-]HOURS:]MINUTES:SECONDS". Nothing for a word such as UNLIMITED.
std::optional<Duration> parse_time(std::string_view text);

// The value after "NAME =" in what `scontrol show config` prints.
std::string config_value(std::string_view config, std::string_view name);

// Starts `muster ROLE slurm` on one node of an allocation, beside whatever runs there.
Words step_command(const Facts& facts, const std::string& allocation, const std::string& node, const std::string& name,
                   const std::string& role);

}  // namespace muster::slurm
