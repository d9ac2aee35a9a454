#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "staging/job_files.pb.h"

// Data goes to standard output, and all else to standard error.
namespace muster {

constexpr int wrong_usage = 2;

void print(std::string_view text);
void say(std::string_view text);  // One line of Muster's own.
void complain(const Error& error);
void complain(std::string_view context, const Cause& cause);

// Complains, and returns the exit code for it.
int report_error(const Error& error);

// As SIGHUP is under `nohup`.
bool is_ignored(int signal);

// Pads the columns; the last is left as it is.
std::string tabulate(const std::vector<std::vector<std::string>>& rows);

// Relative to the current folder if it is inside it.
std::string short_path(const std::string& path);

}  // namespace muster
