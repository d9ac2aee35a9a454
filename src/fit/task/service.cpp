#include "fit/task/service.hpp"

#include <unistd.h>

#include "base/process_tree.hpp"
#include "base/text.hpp"
#include "fit/task/adapters.hpp"
#include "fit/task/cache.hpp"
#include "fit/task/host.hpp"
#include "fit/task/protocol.hpp"
#include "fit/task/report.hpp"

namespace muster::fit {
namespace {

// `auto` leaves a tenth of what is free for libraries, data loaders and other processes.
constexpr uint64_t auto_percent = 90;

std::string setting(const Variables& variables, const std::string& name) {
  const auto found = variables.find(name);
  return found == variables.end() ? "" : found->second;
}

uint64_t number_setting(const Variables& variables, const std::string& name) {
  return parse_number<uint64_t>(setting(variables, name)).value_or(0);
}

Result<uint64_t> choose_budget(const Request& request, const Variables& variables) {
  if (const uint64_t given = number_setting(variables, "MUSTER_FIT")) return given;
  if (request.budget != 0) return request.budget;
  if (request.gpu_free) return request.held + *request.gpu_free / 100 * auto_percent;
  uint64_t room = TRY(free_memory()) / std::max<uint64_t>(1, number_setting(variables, "LOCAL_WORLD_SIZE"));
  if (const uint64_t limit = number_setting(variables, "MUSTER_FIT_MEMORY")) {
    room = std::min(room, limit - std::min(limit, describe_process(::getppid()).value_or(ProcessFacts()).resident));
  }
  return request.held + room / 100 * auto_percent;
}

// A task plans again for each new shape, such as a short last batch.
Result<Path> save_report(const Path& folder, std::string_view task, std::string_view picture) {
  Path file = folder / fmt("fit-{}.svg", task);
  for (int number = 2; is_file(file); ++number) file = folder / fmt("fit-{}.{}.svg", task, number);
  TRY(make_folders(folder, 0777));
  TRY(publish_file(file, picture, 0644));
  return file;
}

}  // namespace

Result<> install(const Installation& installation, Variables& variables) {
  TRY(write_adapters(installation.folder));
  variables["MUSTER_FIT"] = std::to_string(installation.budget);
  variables["MUSTER_FIT_MEMORY"] = std::to_string(installation.memory);
  variables["MUSTER_FIT_FOLDER"] = installation.folder;
  variables["MUSTER_FIT_BINARY"] = installation.binary;
  variables["MUSTER_FIT_CACHE"] = installation.cache / "fit-plans";
  variables["MUSTER_FIT_REPORTS"] = installation.reports;
  variables.try_emplace("MUSTER_SWAP_DIR", installation.cache);
  // A disk moves huge pages several times as fast, and for less of the cores' time. A later setting overrides this one.
  std::string& tunables = variables["GLIBC_TUNABLES"];
  tunables = "glibc.malloc.hugetlb=1" + (tunables.empty() ? "" : ":" + tunables);
  return {};
}

bool has_planned(const Path& folder, std::string_view task) { return is_file(folder / "planned" / task); }

Result<std::string> answer(std::string_view text, const Variables& variables) {
  const Request request = TRY(parse_request(text));
  const uint64_t budget = TRY(choose_budget(request, variables));
  const std::string swap_folder = setting(variables, "MUSTER_SWAP_DIR");
  if (!request.gpu_free) TRY(check_swap_folder(swap_folder));
  const PlanCache cache(setting(variables, "MUSTER_FIT_CACHE"), request.identity + host_name() + swap_folder);
  const auto measurements = request.measurements ? request.measurements : cache.measurements();
  if (!measurements) return write_reply(budget, nullptr, "");

  const Problem problem = TRY(problem_of(request, *measurements, budget));
  const Plan plan = TRY(request.proposal ? check_plan(problem, *request.proposal) : cache.plan(problem, *measurements));
  const std::string task = setting(variables, "MUSTER_ROLE") + "-" + setting(variables, "MUSTER_INDEX");
  TRY(publish_file(Path(setting(variables, "MUSTER_FIT_FOLDER")) / "planned" / task, ""));
  auto lines = summarize(problem, plan);
  const auto report = save_report(setting(variables, "MUSTER_FIT_REPORTS"), task, draw_report(problem, plan));
  lines.push_back(fmt(
      "{}; {}", request.measurements ? "measured now" : "measurements from the cache",
      report ? fmt("the report is {}, among the job's results", report->filename().native()) : report.error().message));
  return write_reply(budget, &plan, fmt("muster: fit: {}\n", join(lines, "\nmuster: fit: ")));
}

}  // namespace muster::fit
