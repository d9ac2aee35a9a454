#include "client/tensorboard.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/text.hpp"
#include "client/records.hpp"
#include "coordinator/spool.hpp"

namespace muster {
namespace {

constexpr size_t most_said = 16 * kibibyte;

// The job's own comes first, as it suits the job's TensorFlow.
Result<Path> find_tensorboard(const Job& job) {
  const std::string beside = job.python().empty() ? "" : Path(job.python()).parent_path().native() + ":";
  if (auto found = find_program("tensorboard", beside + variable("PATH").value_or(""))) return *found;
  return fail_usage("--tensorboard: there is no `tensorboard` in the job's environment or on PATH",
                    "Run `pip install tensorboard` on this machine. The nodes do not need it.");
}

Result<> keep_events(const Log::Events& events, const Path& folder) {
  const Path file = (folder / events.path()).lexically_normal();
  if (!is_within(file, folder)) return fail(fmt("{} is outside the working folder", events.path()));
  TRY(make_folders(file.parent_path()));
  const Fd copy = TRY(open_file(file, O_WRONLY | O_CREAT));
  ::lseek(copy.get(), events.offset(), SEEK_SET);
  return write_all(copy.get(), events.data(), file.native());
}

}  // namespace

Result<std::unique_ptr<TensorBoard>> TensorBoard::start(Job& job) {
  const Path program = TRY(find_tensorboard(job));
  std::unique_ptr<TensorBoard> board(new TensorBoard);
  job.set_sends_events(job.layout() != Job::IN_PLACE);
  if (job.sends_events()) {
    board->copies_ = (client_cache_folder() / "events" / job.id()).lexically_normal();
    TRY(make_folders(board->copies_));
  }
  const Path folder = job.sends_events() ? board->copies_ : Path(job.folder());
  Pipe pipe = TRY(make_pipe());
  // Several tasks may write to one folder at once.
  board->process_ = TRY(spawn({.arguments = {program, "--logdir", folder, "--host", "127.0.0.1", "--port", "0",
                                             "--reload_multifile", "true", "--load_fast", "false"},
                               .output = pipe.write.get(),
                               .errors = pipe.write.get(),
                               .own_session = true,
                               .parent_death_signal = SIGKILL}));
  board->output_ = std::move(pipe.read);
  return board;
}

TensorBoard::~TensorBoard() {
  if (process_ != 0) {
    ::kill(-process_, SIGKILL);
    wait_for(process_);
  }
  if (!copies_.empty()) std::ignore = remove_tree(copies_);
}

Loop::Watch TensorBoard::listen(Loop& loop, std::function<void(std::string)> noted) {
  hearing_ = loop.on_readable(output_.get(), [this, noted = std::move(noted)] {
    if (auto news = hear()) noted(*std::move(news));
  });
  return {this, [](TensorBoard* board) { board->hearing_.reset(); }};
}

std::optional<std::string> TensorBoard::hear() {
  std::array<char, 4096> buffer;
  const ssize_t count = TEMP_FAILURE_RETRY(::read(output_.get(), buffer.data(), buffer.size()));
  if (count <= 0) {
    hearing_.reset();
    const auto lines = split(said_, '\n');
    return fmt("TensorBoard has ended, and the job goes on{}", lines.empty() ? "" : ": " + lines.back());
  }
  said_.append(buffer.data(), count);
  said_.erase(0, said_.size() - std::min(said_.size(), most_said));
  const size_t start = said_.find("http://127.0.0.1:");
  const size_t end = said_.find_first_of(" \n", start);
  if (end == std::string::npos || std::exchange(is_announced_, true)) return std::nullopt;
  return "TensorBoard is at " + said_.substr(start, end - start);
}

Result<> TensorBoard::take(std::string_view frames) {
  Result<> kept;
  for_each_frame(frames, [&](const Log& log) {
    for (const Log::Events& events : log.events()) {
      if (kept && !copies_.empty()) kept = keep_events(events, copies_);
    }
  });
  if (kept || std::exchange(has_failed_, true)) return {};
  return fail_while("TensorBoard will lack some events", kept.error());
}

}  // namespace muster
