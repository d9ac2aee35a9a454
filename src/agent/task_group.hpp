#pragma once

#include <array>
#include <csignal>
#include <list>
#include <map>

#include "agent/line_splitter.hpp"
#include "base/loop.hpp"
#include "base/process.hpp"
#include "coordinator/protocol.pb.h"

namespace muster {

// The processes of one attempt in one slot. It reaps every child of this process while it lives.
class TaskGroup {
 public:
  struct Handlers {
    std::function<void(const Log&)> wrote;
    std::function<void(const TaskExit&)> exited;  // After the task's last line.
  };

  TaskGroup(Loop& loop, Handlers handlers);

  // A task that cannot start exits, as it would in a shell. Zero is no limit.
  void start(uint32_t task, Command command, uint64_t memory_limit);

  // Only each task's main process is asked, so that its data loaders live while it saves.
  void ask_to_stop() { stop_with(SIGTERM); }
  // The engine has asked them itself, and a second signal could break into their saving.
  void count_as_asked() { stop_with(0); }
  void kill();

  // Of the tasks that are running, by task.
  std::map<uint32_t, pid_t> main_processes() const;
  // Empty unless the task is running.
  std::vector<pid_t> processes_of(uint32_t task) const;
  // Kills one task, whose exit then has this reason.
  void kill_for(uint32_t task, const Error& reason);

  bool is_empty() const { return running_.empty(); }

 private:
  struct Stream {
    Fd pipe;
    Loop::Watch watch;
    LineSplitter lines;
  };
  struct Running {
    pid_t process = 0;
    uint64_t memory_limit = 0;
    std::array<Stream, 2> streams;  // Indexed by Log::Line::Kind.
    TaskExit exit;
    Loop::Watch lingering;  // Set once the main process has ended.
  };

  Result<> launch(Running& task, Command command);
  bool read(Running& task, Log::Line::Kind kind);
  LineSplitter::Take collect(Running& task, Log::Line::Kind kind, Log& log);
  void stop_with(int signal);
  void reap();
  void finish_if_silent(Running& task);
  void finish(Running& task);
  void show_unfinished_lines();
  void enforce_memory();

  Loop& loop_;
  Handlers handlers_;
  std::list<Running> running_;
  std::array<Loop::Watch, 3> watches_;
};

}  // namespace muster
