#include "agent/guard.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/process.hpp"
#include "base/process_tree.hpp"

namespace muster {
namespace {

void clean_up(const Path& scratch) {
  end_descendants();
  std::ignore = remove_tree(scratch);
}

}  // namespace

void leave_nothing(const Path& scratch, int code) {
  clean_up(scratch);
  ::_exit(code);
}

Result<int> run_guarded(const Path& scratch, bool outlives_sigterm, const std::function<int()>& work) {
  sigset_t awaited;
  ::sigemptyset(&awaited);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGCHLD}) ::sigaddset(&awaited, signal);
  ::sigprocmask(SIG_BLOCK, &awaited, nullptr);
  adopt_orphans();
  TRY(make_folders(scratch));

  const pid_t guard = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) return fail_errno("start", "the agent");
  if (child == 0) {
    ::setpgid(0, 0);
    ::prctl(PR_SET_PDEATHSIG, SIGHUP);
    ::sigprocmask(SIG_UNBLOCK, &awaited, nullptr);
    adopt_orphans();
    leave_nothing(scratch, ::getppid() == guard ? work() : 0);
  }

  int status = 0;
  int signal = SIGCHLD;
  while (::waitpid(child, &status, signal == SIGCHLD ? WNOHANG : 0) != child) {
    ::sigwait(&awaited, &signal);
    if (signal == SIGTERM && outlives_sigterm) signal = SIGCHLD;
    if (signal != SIGCHLD) ::kill(child, SIGKILL);
  }
  clean_up(scratch);
  return signal == SIGCHLD ? ExitStatus::from_wait(status).code : 128 + signal;
}

}  // namespace muster
