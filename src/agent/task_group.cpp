#include "agent/task_group.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/process_tree.hpp"
#include "coordinator/diagnosis.hpp"

namespace muster {
namespace {

using namespace std::chrono_literals;

constexpr Duration redraw_period = 1s;
constexpr Duration memory_period = 250ms;
constexpr Duration output_patience = 500ms;  // For a child such as `tee` to finish after the main process.
constexpr size_t last_words_size = 16 * kibibyte;
constexpr size_t read_size = 64 * kibibyte;
constexpr int reads_per_full_pipe = 16;
constexpr std::array stream_kinds{Log::Line::OUTPUT, Log::Line::ERRORS};

void add_line(Log& log, Log::Line::Kind kind, uint32_t task, std::string text) {
  Log::Line& line = *log.add_lines();
  line.set_kind(kind);
  line.set_task(task);
  line.set_text(std::move(text));
}

}  // namespace

TaskGroup::TaskGroup(Loop& loop, Handlers handlers)
    : loop_(loop),
      handlers_(std::move(handlers)),
      watches_{loop.on_signal(SIGCHLD, [this] { reap(); }),
               loop.every(redraw_period, [this] { show_unfinished_lines(); }),
               loop.every(memory_period, [this] { enforce_memory(); })} {}

void TaskGroup::start(uint32_t task, Command command, uint64_t memory_limit) {
  Running& running = running_.emplace_back();
  running.exit.set_task(task);
  running.memory_limit = memory_limit;
  const auto launched = launch(running, std::move(command));
  if (launched) return;
  running.exit.set_code(is_absent(launched) ? 127 : 126);
  running.exit.mutable_reason()->set_message("did not start: " + launched.error().message);
  running.exit.mutable_reason()->set_hint("Check that the node has this program, and that it is executable.");
  running.lingering = loop_.after(0ms, [this, &running] { finish(running); });
}

Result<> TaskGroup::launch(Running& task, Command command) {
  std::array pipes{TRY(make_pipe()), TRY(make_pipe())};
  command.output = pipes[Log::Line::OUTPUT].write.get();
  command.errors = pipes[Log::Line::ERRORS].write.get();
  command.own_session = true;
  command.parent_death_signal = SIGKILL;
  task.process = TRY(spawn(command));
  for (const auto kind : stream_kinds) {
    Stream& stream = task.streams[kind];
    stream.pipe = std::move(pipes[kind].read);
    ::fcntl(stream.pipe.get(), F_SETFL, O_NONBLOCK);
    stream.watch = loop_.on_readable(stream.pipe.get(), [this, &task, kind] {
      if (!read(task, kind)) finish_if_silent(task);
    });
  }
  return {};
}

LineSplitter::Take TaskGroup::collect(Running& task, Log::Line::Kind kind, Log& log) {
  return [&task, kind, &log](std::string line) {
    if (kind == Log::Line::ERRORS) {
      std::string& words = task.exit.mutable_last_words()->append(line).append("\n");
      if (words.size() > 2 * last_words_size) words.erase(0, words.size() - last_words_size);
    }
    add_line(log, kind, task.exit.task(), std::move(line));
  };
}

// False if there was nothing.
bool TaskGroup::read(Running& task, Log::Line::Kind kind) {
  Stream& stream = task.streams[kind];
  std::array<char, read_size> buffer;
  const ssize_t count = ::read(stream.pipe.get(), buffer.data(), buffer.size());
  if (count == 0) stream.watch.reset();
  if (count <= 0) return false;
  Log log;
  stream.lines.feed({buffer.data(), static_cast<size_t>(count)}, collect(task, kind, log));
  handlers_.wrote(log);
  return true;
}

void TaskGroup::reap() {
  int raw_status = 0;
  for (pid_t child = 0; (child = ::waitpid(-1, &raw_status, WNOHANG)) > 0;) {
    const auto found = std::ranges::find(running_, child, &Running::process);
    if (found == running_.end() || found->lingering) continue;
    const ExitStatus status = ExitStatus::from_wait(raw_status);
    found->exit.set_code(status.code);
    found->exit.set_signal(status.signal);
    found->lingering = loop_.after(output_patience, [this, found] { finish(*found); });
    finish_if_silent(*found);
  }
}

void TaskGroup::finish_if_silent(Running& task) {
  const auto is_open = [](const Stream& stream) { return stream.watch != nullptr; };
  if (task.lingering && std::ranges::none_of(task.streams, is_open)) finish(task);
}

void TaskGroup::finish(Running& task) {
  if (task.process != 0) ::kill(-task.process, SIGKILL);
  for (const auto kind : stream_kinds) {
    for (int reads = 0; reads < reads_per_full_pipe && read(task, kind);) ++reads;
    Log log;
    task.streams[kind].lines.finish(collect(task, kind, log));
    handlers_.wrote(log);
  }
  const TaskExit exit = std::move(task.exit);
  running_.remove_if([&](const Running& other) { return &other == &task; });
  if (running_.empty()) end_descendants();
  handlers_.exited(exit);
}

void TaskGroup::stop_with(int signal) {
  for (Running& task : running_) {
    if (task.lingering || task.exit.stopped() || task.exit.has_reason()) continue;
    task.exit.set_stopped(true);
    ::kill(task.process, signal);
  }
}

void TaskGroup::kill() {
  ask_to_stop();
  kill_descendants();
}

void TaskGroup::show_unfinished_lines() {
  Log log;
  for (Running& task : running_) {
    for (Stream& stream : task.streams) {
      if (auto line = stream.lines.unfinished())
        add_line(log, Log::Line::UNFINISHED, task.exit.task(), *std::move(line));
    }
  }
  handlers_.wrote(log);
}

void TaskGroup::enforce_memory() {
  for (Running& task : running_) {
    if (task.memory_limit == 0 || task.lingering) continue;
    const auto held = memory_beyond(process_tree(task.process), task.memory_limit);
    if (!held) continue;
    kill_for(task.exit.task(), {fmt("was killed for holding {} of memory, over its limit of {}", format_size(*held),
                                    format_size(task.memory_limit)),
                                "Raise --memory."});
  }
}

std::map<uint32_t, pid_t> TaskGroup::main_processes() const {
  std::map<uint32_t, pid_t> found;
  for (const Running& running : running_) {
    if (!running.lingering) found[running.exit.task()] = running.process;
  }
  return found;
}

std::vector<pid_t> TaskGroup::processes_of(uint32_t task) const {
  for (const Running& running : running_) {
    if (running.exit.task() == task && !running.lingering) return process_tree(running.process);
  }
  return {};
}

void TaskGroup::kill_for(uint32_t task, const Error& reason) {
  for (Running& running : running_) {
    if (running.exit.task() == task) *running.exit.mutable_reason() = cause_from(reason);
  }
  for (const pid_t process : processes_of(task)) ::kill(process, SIGKILL);
}

}  // namespace muster
