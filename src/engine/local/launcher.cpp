#include <sys/sysinfo.h>

#include <algorithm>
#include <csignal>

#include "base/process_tree.hpp"
#include "base/text.hpp"
#include "engine/local/local.hpp"
#include "job/gang.hpp"

namespace muster {
namespace {

// Written as "PID.START@HOST:PORT".
struct Handle {
  pid_t process = 0;
  uint64_t started = 0;
  Address address;

  static Result<Handle> parse(std::string_view text) {
    const size_t dot = text.find('.');
    const size_t at = text.find('@');
    Handle handle{parse_number<pid_t>(text.substr(0, dot)).value_or(0),
                  parse_number<uint64_t>(text.substr(dot + 1, at - dot - 1)).value_or(0),
                  TRY(Address::parse(text.substr(at + 1)))};
    if (handle.address.host != host_name()) {
      return fail(Error::Kind::unreachable, fmt("the job was started on {}", handle.address.host),
                  "Run this command there.");
    }
    return handle;
  }

  bool is_alive() const {
    const auto facts = describe_process(process);
    return facts && facts->started == started && !facts->ended;
  }
};

Result<> check_options(const Job& job, std::vector<std::string>& warnings) {
  for (const auto& host : job.hosts()) {
    if (host == "localhost" || host == host_name()) continue;
    return fail_usage(fmt("--hosts names {}, but the job is to run on this machine", host),
                      "Choose a cluster with --on.");
  }
  if (!job.engine_options().empty()) {
    return fail_usage(fmt("the local engine has no option `{}`", job.engine_options().begin()->first),
                      "Choose a cluster with --on.");
  }
  if (is_url(job.staging_folder())) {
    return fail_usage(fmt("staging is `{}`, which this machine cannot use", job.staging_folder()),
                      "Give a path on a disk, or choose a cluster with --on.");
  }
  if (!job.queue().empty() || !job.account().empty()) warnings.emplace_back("this machine has no queues or accounts");
  return {};
}

// The tasks that train share the cores evenly.
Result<> share_machine(Job& job) {
  const Gang gang(job);
  const uint32_t trainers = std::ranges::count_if(gang.tasks, &Task::trains);
  struct sysinfo machine{};
  ::sysinfo(&machine);
  const uint64_t memory = machine.totalram * machine.mem_unit;
  for (Role& role : *job.mutable_roles()) {
    Resources& resources = *role.mutable_resources();
    if (resources.cpus() == 0) resources.set_cpus(std::max(usable_cores() / trainers, 1U));
    if (resources.cpus() <= usable_cores() && resources.memory() <= memory) continue;
    return fail_usage(fmt("each {} task asks for {}, and this machine has {} and {}", role.name(),
                          describe_resources(resources), count_of(usable_cores(), "core"), format_size(memory)),
                      "Lower --cpus or --memory, or choose a cluster with --on.");
  }
  return {};
}

class LocalLauncher final : public Launcher {
 public:
  Result<Plan> prepare(Job& job) override {
    Plan plan;
    TRY(check_options(job, plan.warnings));
    // A rehearsal keeps the tasks apart, as a cluster would.
    if (job.tasks_per_node() == 0) job.set_tasks_per_node(job.layout() == Job::SHIPPED ? 1 : Gang(job).tasks.size());
    TRY(share_machine(job));
    const Path standard = xdg_folder("XDG_STATE_HOME", ".local/state") / "muster/staging";
    job.mutable_staging()->set_folder(job.staging_folder().empty() ? standard.native() : job.staging_folder());
    const Gang gang(job);
    for (uint32_t slot = 0; slot < gang.slots.size(); ++slot) {
      plan.request += fmt("an agent on this machine for {}\n", gang.describe_slot(slot));
    }
    return plan;
  }

  Result<std::string> submit(const Job& /*job*/, std::string_view ticket, Store& /*staging*/) override {
    Pipe pipe = TRY(make_pipe());
    const pid_t process = TRY(spawn_local(
        "coordinator", ticket, {.output = pipe.write.get(), .errors = pipe.write.get(), .own_session = true}));
    pipe.write = {};
    const std::string said = TRY(read_to_end(pipe.read.get(), "the coordinator's output"));
    const auto port = parse_number<uint16_t>(said);
    if (!port) return fail(fmt("the coordinator {}: {}", wait_for(process).describe(), trim(said)));
    return fmt("{}.{}@{}:{}", process, describe_process(process).value_or(ProcessFacts{}).started, host_name(), *port);
  }

  Result<Whereabouts> locate(const Job& /*job*/, const std::string& text) override {
    const Handle handle = TRY(Handle::parse(text));
    if (!handle.is_alive()) {
      return Whereabouts{.state = Whereabouts::State::gone, .reason = "it was killed, or the machine restarted"};
    }
    return Whereabouts{.state = Whereabouts::State::running, .coordinator = {"127.0.0.1", handle.address.port}};
  }

  Result<> cancel(const Job& /*job*/, const std::string& text) override {
    if (const Handle handle = TRY(Handle::parse(text)); handle.is_alive()) ::kill(handle.process, SIGKILL);
    return {};
  }
};

}  // namespace

std::unique_ptr<Launcher> make_local_launcher() { return std::make_unique<LocalLauncher>(); }

}  // namespace muster
