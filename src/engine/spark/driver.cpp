#include "engine/spark/driver.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/loop.hpp"
#include "base/process.hpp"
#include "engine/spark/diagnostics.hpp"
#include "engine/spark/spark.hpp"
#include "staging/job_files.hpp"

namespace muster::spark {
namespace {

constexpr Duration exit_patience = std::chrono::seconds(30);  // As long as Spark gives its own shutdown hooks.

}  // namespace

Result<std::unique_ptr<Driver>> Driver::reach(const Job& job, const Facts& facts) {
  if (facts.submit().empty()) return std::make_unique<Driver>(TRY(Conversation::join(facts.session_file())));
  const Path jar_file = Path(job.staging().folder()) / area::jobs / job.id() / "muster.jar";
  TRY(publish_file(jar_file, jar()));
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return fail_errno("create", "a socket");
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  Fd log = TRY(memory_file({}));
  Command command{.arguments = {facts.submit().begin(), facts.submit().end()},
                  .folder = job.folder(),
                  .input = theirs.get(),
                  .output = theirs.get(),
                  .errors = log.get()};
  command.arguments.push_back(jar_file);
  const pid_t process = TRY(spawn(command));
  return std::make_unique<Driver>(Conversation(std::move(ours)), process, std::move(log));
}

Driver::~Driver() {
  if (process_ != 0) end_child();
}

Error Driver::explain_end() {
  if (process_ == 0) return {"the SparkSession has ended", "Keep it for as long as the job runs."};
  const std::string ending = end_child();
  ::lseek(log_.get(), 0, SEEK_SET);
  const std::string complaint = find_complaint(read_to_end(log_.get(), "the driver's log").value_or(""));
  return {fmt("Spark's driver {}{}{}", ending, complaint.empty() ? "" : ": ", complaint),
          "Check that spark-submit runs other applications from this machine, and see the master's web page."};
}

std::string Driver::end_child() {
  conversation_.hang_up();
  const pid_t process = std::exchange(process_, 0);
  int status = 0;
  for (const Duration deadline = steady_time() + exit_patience; ::waitpid(process, &status, WNOHANG) == 0;) {
    if (steady_time() > deadline) ::kill(process, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return status == 0 ? "stopped" : ExitStatus::from_wait(status).describe();
}

}  // namespace muster::spark
