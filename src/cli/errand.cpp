#include "cli/errand.hpp"

#include <csignal>

#include "cli/ending.hpp"
#include "cli/terminal.hpp"

namespace muster {
namespace {

// A node that has hung delays the job's end, which the coordinator then sees to alone.
constexpr Duration ending_patience = std::chrono::seconds(5);

Draft announced(Draft draft) {
  for (const auto& note : draft.notes) say(note);
  say(fmt("job {}: {} on {}", draft.job.id(), describe_roles(draft.job), draft.job.cluster()));
  return draft;
}

}  // namespace

Errand::Errand(Loop& loop, Draft draft, Handlers handlers, Timings& timings)
    : loop_(loop),
      view_(std::in_place, loop, draft.job, LiveView::Options{.keeps_output_free = true}),
      submission_(loop, announced(std::move(draft)), job_handlers(std::move(handlers)), timings) {}

Submission::Handlers Errand::job_handlers(Handlers handlers) {
  Follower::Handlers job = view_->handlers(true);
  // The loop may run on after `finish`, which takes the view down.
  job.logged = [this, show = std::move(job.logged)](std::string_view frames) {
    if (view_) show(frames);
  };
  job.mailed = std::move(handlers.mailed);
  job.changed = [this, changed = std::move(handlers.changed)](const Status& status) {
    if (view_) view_->show(status);
    if (changed) changed(status);
  };
  return {.job = std::move(job),
          .uploaded =
              [this](Upload::Progress progress) {
                if (view_) view_->show(progress);
              },
          .noted = [this](const std::string& text) { note(text); }};
}

Result<> Errand::start() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (signal != SIGHUP || !is_ignored(signal))
      signals_.push_back(loop_.on_signal(signal, [this] { ++interruptions_; }));
  }
  return submission_.start();
}

void Errand::note(std::string_view text) { view_ ? view_->note(text) : say(text); }

void Errand::give_up(Error error) {
  if (!fault_) fault_ = std::move(error);
}

bool Errand::work_until(const std::function<bool()>& done) {
  const int before = interruptions_;
  const auto followed = submission_.follower().follow([&] { return fault_ || interruptions_ > before || done(); });
  if (!followed) give_up(followed.error());
  return !fault_ && done();
}

int Errand::finish(bool satisfied) {
  Follower& follower = submission_.follower();
  const bool had_ended = has_ended(follower.status());
  view_->show_work({});
  // Not at once, so that the workers close their sessions on servers that are not the job's.
  submission_.stop(false, satisfied);
  const int before = interruptions_;
  bool is_late = false;
  const Loop::Watch patience = loop_.after(ending_patience, [&] { is_late = true; });
  const auto followed = follower.follow(
      [&] { return interruptions_ > before || (is_late && follower.status().phase() >= Status::STOPPING); });
  view_.reset();
  if (!followed) say(fmt("job {} may still run: {}", follower.record().job().id(), followed.error().message));
  if (satisfied) return 0;
  if (had_ended) return report_ending(follower.record());
  if (!fault_) return exit_code::stopped;
  return report_error(*fault_);
}

}  // namespace muster
