#include "cli/commands.hpp"

#include <nss.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "agent/agent.hpp"
#include "agent/examination.hpp"
#include "agent/sandbox/sandbox.hpp"
#include "base/environment.hpp"
#include "base/text.hpp"
#include "cli/model_run.hpp"
#include "cli/page.hpp"
#include "cli/terminal.hpp"
#include "coordinator/coordinator.hpp"
#include "fit/task/service.hpp"
#include "infer/worker.hpp"
#include "staging/job_files.hpp"

namespace muster {
namespace {

using enum Option::Kind;

constexpr Option json_option{"json", flag, "", "Print JSON, and nothing else, on standard output"};

std::vector<Option> run_options() {
  std::vector<Option> options(job_options().begin(), job_options().end());
  options.push_back({"detach", flag, "", "Print the job's id and leave, once the upload is done", "-d"});
  options.push_back({"dry-run", flag, "", "Check the job and show it, but start nothing"});
  options.push_back({"timings", flag, "", "Show how long each step took"});
  options.push_back({"tensorboard", flag, "", "Run TensorBoard here, on the event files that the tasks write"});
  options.push_back(json_option);
  return options;
}

// The options that name a cluster and its stores, the job's `others`, and a command's `own`.
std::vector<Option> place_options(std::initializer_list<std::string_view> others, std::initializer_list<Option> own) {
  std::vector<std::string_view> names{"--on",      "--hosts",         "--host-file", "--queue",
                                      "--account", "--engine-option", "--staging",   "--node-cache"};
  names.append_range(others);
  std::vector<Option> options;
  options.reserve(names.size() + own.size());
  for (const std::string_view name : names) options.push_back(*find_option(job_options(), name));
  options.append_range(own);
  return options;
}

std::vector<Verb> all_verbs() {
  return {
      {"run", "(SCRIPT.py | -m MODULE | COMMAND) [ARGS]", "Run a job, and bring its results home", run_options(),
       passes_through, perform_run},
      {"map", "MODEL INPUT...", "Run a model over images, arrays or tables",
       model_options({{"output", value, "FILE", "Where the results go: a .csv, .jsonl or .npy file", "-o"}}),
       any_number, perform_map},
      {"serve", "MODEL", "Run a model behind TensorFlow Serving's REST API",
       model_options({{"listen", value, "[HOST:]PORT", "Where to listen (default: 127.0.0.1:8501); 0 is any free port"},
                      {"name", value, "NAME", "The model's name in URLs (default: its folder's)"},
                      {"token-file", value, "FILE", "Callers must send this token; needed beyond loopback"},
                      {"max-waiting", value, "N", "Requests that may wait, before others get 503 (default: 1024)"},
                      page_port_option,
                      camera_option}),
       1, perform_serve},
      {"web", "[MODEL]", "Open the page: jobs, and with a model its devices, graph and camera", web_options(), 1,
       perform_web},
      {"servers", "[SCRIPT.py [ARGS]]", "Raise bare TensorFlow servers, for a script that runs here",
       worker_options({{"ps", value, "N", "Parameter servers"}}), passes_through, perform_servers},
      {"ps",
       "",
       "List the jobs",
       {{"all", flag, "", "Not only the latest 20 of those that ended", "-a"}, json_option},
       0,
       perform_ps},
      {"status", "[ID]", "Show a job and its tasks", {json_option}, 1, perform_status},
      {"logs",
       "[ID]",
       "Print a job's output",
       {{"follow", flag, "", "Go on until the job ends", "-f"},
        {"task", value, "NAME", "Only this task's, such as worker-0"}},
       1,
       perform_logs},
      {"wait", "[ID]", "Wait for a job, fetch its results, and exit with its code", {json_option}, 1, perform_wait},
      {"fetch",
       "[ID]",
       "Bring the results of an ended job home",
       {{"output-dir", value, "DIR", "Where to (default: the job's own output folder)"}},
       1,
       perform_fetch},
      {"stop",
       "[ID...]",
       "Stop jobs, keeping what they wrote",
       {{"force", flag, "", "Give the tasks no grace", "-f"}},
       any_number,
       perform_stop},
      {"rm",
       "[ID...]",
       "Remove jobs, with their logs and staged results",
       {{"force", flag, "", "Even a running job, or one with results that were never fetched", "-f"}},
       any_number,
       perform_rm},
      {"doctor", "", "Try a cluster with a tiny job, and say how to fix what fails",
       place_options({"--workers", "--load-module", "--mount", "--start-timeout", "--ship"}, {json_option}), 0,
       perform_doctor},
      {"cache", "[trim]", "Show what is stored, or trim what has gone unused for 14 days",
       place_options({}, {{"all", flag, "", "With trim: all that no running job needs"}, json_option}), 1,
       perform_cache},
  };
}

// For the Python package, so no help names them.
std::vector<Verb> inner_verbs() {
  return {{"signature", "MODEL", "", model_options({}), 1, perform_signature},
          {"predictor", "MODEL", "", model_options({}), 1, perform_predictor},
          {"lend", "[MODEL]", "", place_options({"--python", "--env"}, {}), 1, perform_lend}};
}

// The commands that engines start: `agent ENGINE`, `coordinator ENGINE` and `engine ENGINE ROLE`.
Result<int> serve(std::span<const std::string> words) {
  const Engine* engine = find_engine(words[1]);
  if (engine == nullptr) return fail_usage(fmt("there is no engine `{}`", words[1]));
  if (words[0] == "agent") return run_agent(*engine, complain);
  if (words[0] == "engine" && engine->serve == nullptr) return fail_usage("that engine has no processes of its own");
  TRY(words[0] == "engine" ? engine->serve(words[2]) : run_coordinator(*engine));
  return 0;
}

// The task that `muster doctor` runs: `examine [NODE_CACHE]`.
int examine(std::span<const std::string> words) {
  for (const Check& check : examine_node(words.size() > 1 ? std::optional<Path>(words[1]) : std::nullopt)) {
    print(check.line());
  }
  return 0;
}

// What the adapters of --fit run.
Result<int> plan_step() {
  print(TRY(fit::answer(TRY(read_to_end(STDIN_FILENO, "the request")), current_variables())));
  return 0;
}

Result<int> dispatch(std::span<const std::string> words) {
  const std::string name = words.empty() ? "help" : words.front();
  if (words.size() == 2 && (name == "agent" || name == "coordinator")) return serve(words);
  if (words.size() == 3 && name == "engine") return serve(words);
  if (const auto loan = variable("MUSTER_LOAN"); loan && name == "-m") return borrow(*loan, words);
  if (name == "enter" && words.size() > 5 && variable("MUSTER_JOB")) return sandbox::enter(words.subspan(1), complain);
  if (name == "examine" && variable("MUSTER_JOB")) return examine(words);
  if (name == "fit-plan" && variable("MUSTER_FIT")) return plan_step();
  if (name == "model-worker" && words.size() > 1 && variable("MUSTER_JOB"))
    return infer::become_worker(words.subspan(1));
  if (name == "help" && words.size() == 2) return dispatch(std::vector<std::string>{words[1], "--help"});
  for (const Verb& verb : inner_verbs()) {
    if (verb.name == name) return verb.perform(TRY(parse_arguments(verb, words.subspan(1))));
  }
  const auto verbs = all_verbs();
  if (name == "--version" || name == "help" || name == "--help" || name == "-h") {
    print(name == "--version" ? "muster " MUSTER_VERSION "\n" : describe_verbs(verbs));
    return words.empty() ? wrong_usage : 0;
  }
  const auto verb = std::ranges::find(verbs, name, &Verb::name);
  if (verb == verbs.end()) {
    std::vector<std::string> names;
    names.reserve(verbs.size());
    for (const Verb& known : verbs) names.emplace_back(known.name);
    return fail_usage(fmt("there is no command `{}`", name),
                      name.ends_with(".py") ? fmt("Write `muster run {}`.", name) : suggest(name, names));
  }
  const Invocation invocation = TRY(parse_arguments(*verb, words.subspan(1)));
  if (!invocation.flags.is_on("help")) return verb->perform(invocation);
  print(describe_verb(*verb));
  return 0;
}

// A large gang needs a descriptor for each link, port and pipe.
void raise_file_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

int run_command_line(std::span<const std::string> words) try {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  raise_file_limit();
  // Other sources of host names are modules of the node's own glibc, which would crash a static binary.
  ::__nss_configure_lookup("hosts", "files dns");
  const auto code = dispatch(words);
  return code ? *code : report_error(code.error());
} catch (const std::exception& fault) {
  complain({fault.what()});
  return exit_code::own_fault;
}

}  // namespace muster
