#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/process.hpp"
#include "cli/commands.hpp"
#include "cli/errand.hpp"
#include "cli/terminal.hpp"
#include "client/program.hpp"
#include "infer/cluster_spec.hpp"
#include "infer/worker.hpp"

namespace muster {
namespace {

constexpr Duration script_grace = std::chrono::seconds(10);

// It runs here, as it would without Muster.
Result<Command> script_command(const std::vector<std::string>& words, const Path& job_python) {
  const Program program = TRY(Program::recognise(words));
  Command command{
      .input = STDIN_FILENO, .output = STDOUT_FILENO, .errors = STDERR_FILENO, .parent_death_signal = SIGTERM};
  if (program.is_python) {
    const bool is_the_jobs = program.interpreter.empty() && !job_python.empty();
    command.arguments.push_back(is_the_jobs ? job_python : TRY(find_interpreter(program.interpreter)));
  }
  command.arguments.append_range(program.words);
  const bool exists = program.file.empty()
                          ? program.is_python || find_program(words.front(), variable("PATH").value_or(""))
                          : is_file(program.file) || is_folder(program.file);
  if (!exists) return fail_usage(fmt("there is no script or program `{}`", program.words.front()));
  return command;
}

// Its exit code, if it ended before the servers did.
std::optional<int> run_script(Loop& loop, Errand& errand, const Command& command) {
  pid_t child = 0;
  std::optional<int> code;
  const Loop::Watch reaper = loop.on_signal(SIGCHLD, [&] {
    if (int status = 0; !code && ::waitpid(child, &status, WNOHANG) == child) code = ExitStatus::from_wait(status).code;
  });
  const auto spawned = spawn(command);
  if (!spawned) {
    errand.give_up(spawned.error());
    return std::nullopt;
  }
  child = *spawned;
  const auto has_exited = [&] { return code.has_value(); };
  if (errand.work_until(has_exited)) return code;
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (!code) ::kill(child, signal);
    loop.run_until(has_exited, script_grace);
  }
  return std::nullopt;
}

}  // namespace

Result<int> perform_servers(const Invocation& invocation) {
  std::optional<Command> script;
  const auto check = [&](const Path& python) -> Result<> {
    if (!invocation.operands.empty()) script = TRY(script_command(invocation.operands, python));
    return {};
  };
  Draft draft = TRY(infer::draft_workers(invocation.flags, {.runs_servers = true, .allows_ps = true, .check = check}));
  const Gang gang(draft.job);
  Loop loop;
  Timings timings;
  std::optional<Errand> errand;
  infer::RollCall roll_call(gang.tasks.size(), [&](Mail mail) { errand->mail(std::move(mail)); });
  errand.emplace(loop, std::move(draft), Errand::Handlers{.mailed = [&](const Mail& mail) { roll_call.hear(mail); }},
                 timings);
  TRY(errand->start());
  if (!errand->work_until([&] { return roll_call.is_complete(); })) return errand->finish(false);

  const std::string spec = infer::cluster_spec(gang, roll_call.addresses());
  if (!script) {
    errand->view().note("the servers are up; Ctrl-C stops them");
    print(spec + "\n");
    errand->work_until([] { return false; });
    return errand->finish(errand->was_interrupted());
  }
  errand->view().note("the servers are up: " + spec);
  script->variables = current_variables();
  (*script->variables)["TF_CONFIG"] = fmt(R"({{"cluster":{}}})", spec);
  const auto code = run_script(loop, *errand, *script);
  const int own_code = errand->finish(code.has_value());
  return code.value_or(own_code);
}

}  // namespace muster
