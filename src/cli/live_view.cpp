#include "cli/live_view.hpp"

#include <unistd.h>

#include <ranges>

#include "base/environment.hpp"
#include "cli/summary.hpp"
#include "cli/terminal.hpp"
#include "coordinator/spool.hpp"

namespace muster {
namespace {

constexpr Duration notable_wait = std::chrono::seconds(1);
constexpr Duration work_period = std::chrono::seconds(10);
constexpr uint64_t notable_upload = mebibyte;
constexpr size_t most_bars = 8;
constexpr size_t bar_width = 30;

std::string upload_bar(Upload::Progress progress) {
  const size_t filled = bar_width * progress.done / progress.total;
  return fmt("uploading [{:{}}] {} of {}", std::string(filled, '='), bar_width, format_size(progress.done),
             format_size(progress.total));
}

}  // namespace

LiveView::LiveView(Loop& loop, const Job& job, Options options)
    : loop_(loop),
      gang_(job),
      options_(options),
      interactive_(::isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb" &&
                   (options.keeps_output_free || ::isatty(STDOUT_FILENO) != 0)) {}

LiveView::~LiveView() {
  erase_footer();
  flush();
}

Follower::Handlers LiveView::handlers(bool with_log) {
  Follower::Handlers handlers{.changed = [this](const Status& status) { show(status); }};
  if (with_log) handlers.logged = [this](std::string_view frames) { show_log(frames); };
  return handlers;
}

void LiveView::show(const Status& status) {
  const bool quiet = has_ended(status) || (status.phase() == Status::RUNNING && status.detail().empty());
  std::string wait = quiet ? "" : describe_state(status);
  if (status.phase() != Status::RUNNING) unfinished_.clear();
  if (wait != wait_) {
    wait_ = std::move(wait);
    wait_timer_ = interactive_ || quiet ? nullptr : loop_.after(notable_wait, [this] { say(wait_); });
  }
  erase_footer();
  draw_footer();
}

void LiveView::show(Upload::Progress progress) {
  if (!interactive_ && upload_.total == 0 && progress.total >= notable_upload) {
    say(fmt("uploading {}", format_size(progress.total)));
  }
  upload_ = progress;
  erase_footer();
  draw_footer();
}

void LiveView::note(std::string_view text) {
  erase_footer();
  flush();
  say(text);
  draw_footer();
}

void LiveView::show_work(std::string line) {
  work_ = std::move(line);
  if (!interactive_ && !work_.empty() && steady_time() > work_mentioned_ + work_period) {
    work_mentioned_ = steady_time();
    say(work_);
  }
  erase_footer();
  draw_footer();
}

std::string LiveView::prefix(uint32_t task) const {
  return options_.only_task || task >= gang_.tasks.size() ? "" : gang_.tasks[task].name() + " | ";
}

void LiveView::show_log(std::string_view frames) {
  erase_footer();
  for_each_line(frames, [this](const Log::Line& line) {
    if (line.kind() == Log::Line::NOTE) return queue(STDERR_FILENO, fmt("muster: {}\n", line.text()));
    if (options_.only_task && line.task() != *options_.only_task) return;
    if (line.kind() == Log::Line::UNFINISHED) {
      unfinished_[line.task()] = line.text();
      return;
    }
    unfinished_.erase(line.task());
    const bool is_data = line.kind() == Log::Line::OUTPUT && !options_.keeps_output_free;
    queue(is_data ? STDOUT_FILENO : STDERR_FILENO, prefix(line.task()) + line.text() + "\n");
  });
  draw_footer();
}

void LiveView::queue(int fd, std::string_view text) {
  if (fd != queued_fd_) flush();
  queued_fd_ = fd;
  queued_ += text;
}

void LiveView::flush() {
  if (!write_all(queued_fd_, queued_, "the terminal")) closed_ = true;
  queued_.clear();
}

void LiveView::erase_footer() {
  if (footer_lines_ > 0) queue(STDERR_FILENO, fmt("\r\033[{}A\033[J", std::exchange(footer_lines_, 0)));
}

void LiveView::draw_footer() {
  const auto draw = [this](std::string_view text) {
    // Wrapping is off, so each is one row whatever its length.
    queue(STDERR_FILENO, fmt("\033[?7l{}\033[0m\033[?7h\n", text));
    ++footer_lines_;
  };
  if (interactive_) {
    for (const auto& [task, text] : unfinished_ | std::views::take(most_bars)) draw(prefix(task) + text);
    if (upload_.done < upload_.total) draw(upload_bar(upload_));
    if (!wait_.empty()) draw(wait_);
    if (!work_.empty()) draw(work_);
  }
  flush();
}

}  // namespace muster
