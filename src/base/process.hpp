#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/files.hpp"

namespace muster {

struct Command {
  std::vector<std::string> arguments;
  Path program;                        // Default: the first argument, looked up on the child's PATH.
  std::optional<Variables> variables;  // Default: ours.
  Path folder;                         // Default: ours.
  int input = -1;                      // -1 is /dev/null.
  int output = -1;
  int errors = -1;
  bool own_session = false;     // Out of reach of our terminal and our process group.
  int parent_death_signal = 0;  // Sent when the thread that started it ends.
};

struct ExitStatus {
  int code = 0;  // 128 plus the signal if one ended it, as in a shell.
  int signal = 0;

  static ExitStatus from_wait(int status);
  std::string describe() const;  // "exited with code 3", "was killed by SIGKILL"
};

struct Pipe {
  Fd read;
  Fd write;
};

Result<Pipe> make_pipe();

// A file in memory that holds `data`, to hand a secret to a child as its input.
Result<Fd> memory_file(std::string_view data);

// Starts a child with default signal handling and only its three standard descriptors. A missing program is `absent`.
Result<pid_t> spawn(const Command& command);

ExitStatus wait_for(pid_t child);

struct Captured {
  ExitStatus status;
  std::string output;
  std::string errors;
};

Result<Captured> capture(Command command);

}  // namespace muster
