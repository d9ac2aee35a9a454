#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/job.pb.h"
#include "job/settings.hpp"

namespace muster {

// What a user asked to run: SCRIPT.py, -m MODULE, `python ...` or any other command, with its arguments.
struct Program {
  std::vector<std::string> words;  // Without the interpreter.
  std::string interpreter;         // As named by the first word, if it was.
  bool is_python = false;
  Path file;  // The script or the program, if the first word is a path. Absolute.

  static Result<Program> recognise(std::vector<std::string> words);
};

// Checks that the program exists, and gives the job its command and interpreter. Returns the files of the working
// folder that must travel whatever its rules say.
Result<std::vector<std::string>> set_program(const Program& program, const Settings& settings, Job& job,
                                             std::vector<std::string>& notes);

// Once the engine has chosen the nodes: checks the Pythons for their architectures, and drops those for any other.
Result<> settle_foreign_pythons(const Settings& settings, Job& job);

}  // namespace muster
