#include <unistd.h>

#include <csignal>

#include "cli/commands.hpp"
#include "cli/ending.hpp"
#include "cli/json.hpp"
#include "cli/live_view.hpp"
#include "cli/summary.hpp"
#include "cli/terminal.hpp"
#include "client/submission.hpp"
#include "client/tensorboard.hpp"

namespace muster {
namespace {

// Submits a job and stays with it until it ends, or until it no longer needs a client that is to leave.
class Attendance {
 public:
  Attendance(Draft draft, const Settings& flags, Timings& timings, TensorBoard* board)
      : timings_(timings),
        board_(board),
        detaching_(flags.is_on("detach")),
        view_(std::in_place, loop_, draft.job,
              LiveView::Options{.keeps_output_free = flags.is_on("json") || detaching_}),
        submission_(loop_, std::move(draft), handlers(), timings) {}

  Result<> attend() {
    std::vector signals{loop_.on_signal(SIGINT, [this] { interrupt(); }),
                        loop_.on_signal(SIGTERM, [this] { interrupt(); })};
    if (!is_ignored(SIGHUP)) signals.push_back(loop_.on_signal(SIGHUP, [this] { detaching_ = true; }));
    TRY(submission_.start());
    if (board_ != nullptr)
      signals.push_back(board_->listen(loop_, [this](const std::string& text) { view_->note(text); }));
    phase_start_ = timings_.now();
    auto followed = follower().follow(
        [this] { return interruptions_ == 0 ? detaching_ && !submission_.needs_client() : interruptions_ > 2; });
    view_.reset();
    if (!followed)
      followed.error().hint = fmt("The job may still run: see `muster status {}`.", follower().record().job().id());
    return followed;
  }

  Follower& follower() { return submission_.follower(); }
  bool was_interrupted() const { return interruptions_ > 0; }

 private:
  Submission::Handlers handlers() {
    Follower::Handlers job = view_->handlers(!detaching_);
    job.changed = [this](const Status& status) {
      if (status.phase() != phase_) {
        timings_.add(phase_name(std::exchange(phase_, status.phase())), phase_start_);
        phase_start_ = timings_.now();
      }
      view_->show(status);
    };
    if (board_ != nullptr) {
      job.logged = [this, show = std::move(job.logged)](std::string_view frames) {
        if (const auto kept = board_->take(frames); !kept) view_->note(kept.error().message);
        show(frames);
      };
    }
    return {.job = std::move(job),
            .uploaded = [this](Upload::Progress progress) { view_->show(progress); },
            .noted = [this](const std::string& text) { view_->note(text); }};
  }

  void interrupt() {
    if (++interruptions_ == 1) view_->note("stopping; Ctrl-C again kills the tasks at once");
    if (interruptions_ == 2) view_->note("killing the tasks; Ctrl-C again leaves without their results");
    submission_.stop(interruptions_ > 1);
  }

  Timings& timings_;
  TensorBoard* board_;
  bool detaching_;
  int interruptions_ = 0;
  Status::Phase phase_ = Status::QUEUED;
  Duration phase_start_{};
  Loop loop_;
  std::optional<LiveView> view_;
  Submission submission_;
};

Result<std::unique_ptr<TensorBoard>> start_tensorboard(const Settings& flags, Job& job) {
  if (!flags.is_on("tensorboard")) return nullptr;
  if (!flags.is_on("detach")) return TensorBoard::start(job);
  return fail_usage("TensorBoard runs beside this command, which --detach would end", "Give one of them.");
}

}  // namespace

Result<int> perform_run(const Invocation& invocation) {
  const Settings& flags = invocation.flags;
  Timings timings;
  Draft draft = TRY(timings.measure("check", [&] { return draft_job(flags, invocation.operands, say); }));
  for (const auto& note : draft.notes) say(note);
  if (flags.is_on("dry-run")) {
    print(flags.is_on("json") ? draft_json(draft) : describe_draft(draft));
    return 0;
  }

  const auto board = TRY(start_tensorboard(flags, draft.job));
  say(fmt("job {}: {} on {}", draft.job.id(), describe_roles(draft.job), draft.job.cluster()));
  Attendance attendance(std::move(draft), flags, timings, board.get());
  TRY(attendance.attend());
  Follower& follower = attendance.follower();
  const Record& record = follower.record();
  const bool ended = has_ended(follower.status());
  const bool home = !ended || timings.measure("fetch", [&] { return bring_home_once(follower); });

  if (flags.is_on("json")) {
    print(job_json({record, follower.status()}, flags.is_on("timings") ? &timings : nullptr));
  } else {
    if (flags.is_on("timings")) std::ignore = write_all(STDERR_FILENO, describe_timings(timings), "the terminal");
    if (flags.is_on("detach")) print(record.job().id() + "\n");
  }
  if (ended) return report_ending(record, home);
  say(fmt("detached; `muster logs -f {0}` follows the job, and `muster wait {0}` brings its results",
          record.job().id()));
  if (attendance.was_interrupted()) return exit_code::stopped;
  return flags.is_on("detach") ? 0 : 128 + SIGHUP;
}

}  // namespace muster
