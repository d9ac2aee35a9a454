#pragma once

#include "cli/live_view.hpp"
#include "client/submission.hpp"

namespace muster {

// A job that does the client's work by mail, and ends with it. Ctrl-C, SIGTERM and a closed terminal end the work.
class Errand {
 public:
  struct Handlers {
    std::function<void(const Mail&)> mailed;
    std::function<void(const Status&)> changed;
  };

  Errand(Loop& loop, Draft draft, Handlers handlers, Timings& timings);

  Result<> start();
  void mail(Mail mail) { submission_.follower().mail(std::move(mail)); }
  void give_up(Error error);

  // True once `done` is. False if first the job ended, the work was given up, or a new signal came.
  bool work_until(const std::function<bool()>& done);

  // Ends the job. Returns zero if the work was `satisfied`; otherwise it says why not, and returns an exit code.
  int finish(bool satisfied);

  void note(std::string_view text);
  // Until `finish`.
  LiveView& view() { return *view_; }
  bool was_interrupted() const { return interruptions_ > 0; }

 private:
  Submission::Handlers job_handlers(Handlers handlers);

  Loop& loop_;
  std::optional<LiveView> view_;
  Submission submission_;
  std::vector<Loop::Watch> signals_;
  int interruptions_ = 0;
  std::optional<Error> fault_;
};

}  // namespace muster
