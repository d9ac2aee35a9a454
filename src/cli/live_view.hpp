#pragma once

#include <map>

#include "bundle/upload.hpp"
#include "client/follower.hpp"
#include "job/gang.hpp"

namespace muster {

// Shows a job as it goes. On a terminal, what is still changing (the phase, the upload, the tasks' progress bars) is
// redrawn below the log. Elsewhere the output is plain lines, and a wait is mentioned once it has lasted a second.
class LiveView {
 public:
  struct Options {
    bool keeps_output_free = false;     // The tasks' output goes to standard error too.
    std::optional<uint32_t> only_task;  // Shown without its name.
  };

  LiveView(Loop& loop, const Job& job, Options options);
  ~LiveView();

  Follower::Handlers handlers(bool with_log);
  void show(const Status& status);
  void show(Upload::Progress progress);
  void note(std::string_view text);
  void show_work(std::string line);  // How far the client's own work has come; empty once it is over.

  // Nobody reads the output any more.
  bool is_closed() const { return closed_; }

 private:
  void show_log(std::string_view frames);
  void queue(int fd, std::string_view text);
  void flush();
  void erase_footer();
  void draw_footer();
  std::string prefix(uint32_t task) const;

  Loop& loop_;
  Gang gang_;
  Options options_;
  bool interactive_;
  bool closed_ = false;

  std::string wait_;
  Loop::Watch wait_timer_;
  Upload::Progress upload_;
  std::string work_;
  Duration work_mentioned_ = steady_time();
  std::map<uint32_t, std::string> unfinished_;
  size_t footer_lines_ = 0;

  int queued_fd_ = -1;
  std::string queued_;
};

}  // namespace muster
