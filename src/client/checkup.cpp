#include "client/checkup.hpp"

#include <csignal>
#include <set>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "client/results.hpp"
#include "client/submission.hpp"
#include "coordinator/spool.hpp"
#include "engine/engine.hpp"

namespace muster {
namespace {

constexpr uint64_t tiny_memory = 256 * mebibyte;
constexpr Duration usual_start_timeout = std::chrono::minutes(2);

void make_tiny(const Settings& flags, Job& job) {
  const auto is_workers = [](const Role& role) { return role.name() == "worker"; };
  const auto asked = std::ranges::find_if(job.roles(), is_workers);
  Role workers;
  workers.set_name("worker");
  workers.set_count(job.hosts().empty() ? 2 : job.hosts_size());
  if (flags.last("workers") != nullptr && asked != job.roles().end()) workers.set_count(asked->count());
  workers.mutable_resources()->set_cpus(1);
  workers.mutable_resources()->set_memory(tiny_memory);
  job.clear_roles();
  *job.add_roles() = workers;
  job.set_tasks_per_node(1);
  job.set_max_restarts(0);
  job.clear_files();
  job.clear_output_folder();
  if (job.start_timeout_ms() == 0) job.set_start_timeout_ms(usual_start_timeout.count());
  // The agent starts it, so this is Muster's own binary on the node.
  job.add_command("/proc/self/exe");
  job.add_command("examine");
  if (job.layout() == Job::SHIPPED) job.add_command(job.node_cache_folder());
}

Result<std::string> try_staging(const Draft& draft) {
  const auto staging = draft.launcher->reach_staging(draft.job);
  const std::string name = fmt("{}/{}/sample", area::jobs, draft.job.id());
  const std::string sample = random_bytes(kibibyte);
  TRY(staging->put(name, sample));
  const auto read = staging->get_all(name);
  TRY(staging->remove(Path(name).parent_path()));
  if (TRY(read) != sample)
    return fail(fmt("{} gave back other bytes", staging->location()), "Choose another --staging.");
  return fmt("{} takes files and gives them back", staging->location());
}

// Mesos and YARN pack small tasks together, and their dialling then says nothing of the network.
void note_shared_nodes(const Status& status, const CheckupNews& news) {
  std::set<std::string> nodes;
  for (const auto& task : status.tasks()) nodes.insert(task.host());
  if (std::cmp_equal(nodes.size(), status.tasks_size())) return;
  news.noted(
      fmt("some tasks shared a node, so no node was checked but {}; more --workers reach more", join(nodes, ", ")));
}

Result<std::string> try_job(Draft draft, const CheckupNews& news) {
  std::multimap<uint32_t, Check> checks;
  const auto keep = [&](const Log::Line& line) {
    if (const auto check = Check::parse(line.text())) checks.emplace(line.task(), *check);
  };
  const bool is_remote = find_engine(draft.job.engine())->remote;
  Loop loop;
  Timings timings;
  Submission submission(loop, std::move(draft),
                        {.job = {.logged = [&](std::string_view frames) { for_each_line(frames, keep); }},
                         .uploaded = [](Upload::Progress) {},
                         .noted = news.noted},
                        timings);
  const auto stop = [&] { submission.stop(true); };
  const std::array signals{loop.on_signal(SIGINT, stop), loop.on_signal(SIGTERM, stop)};
  TRY(submission.start());
  Follower& follower = submission.follower();
  TRY(follower.follow([] { return false; }));
  const Status& status = follower.status();
  for (auto& [number, check] : checks) {
    // An ending that the client had to record itself lists no tasks.
    if (std::cmp_less(number, status.tasks_size())) check.subject += " of " + status.tasks(number).host();
    news.checked(check);
  }
  loop.run_until([&] { return !submission.needs_client() || status.phase() != Status::SUCCEEDED; });
  TRY(remove_job(follower.record(), follower.staging()));
  if (status.phase() == Status::STOPPED) return fail("it was stopped");
  if (status.phase() == Status::FAILED) return fail(status.cause().message(), status.cause().hint());
  if (is_remote) note_shared_nodes(status, news);
  return fmt("{} started and ended in {}", count_of(status.tasks_size(), "task"), format_duration(timings.now()));
}

}  // namespace

void run_checkup(const Settings& flags, const CheckupNews& news) {
  auto draft = draft_bare_job(flags, std::bind_front(make_tiny, flags));
  const auto passes = [&](std::string subject, const Result<std::string>& outcome) {
    news.checked({std::move(subject), outcome});
    return outcome.has_value();
  };
  const auto accepted = [](const Draft& ready) { return fmt("{} can take a job", ready.job.cluster()); };
  if (!passes("settings and cluster", draft.transform(accepted))) return;
  std::ranges::for_each(draft->notes, news.noted);
  if (passes("staging", try_staging(*draft))) passes("a real job", try_job(*std::move(draft), news));
}

}  // namespace muster
