#include "cli/terminal.hpp"

#include <unistd.h>

#include <csignal>
#include <ranges>

#include "base/files.hpp"
#include "staging/job_files.hpp"

namespace muster {
namespace {

// A reader that has gone, such as `head`, is no fault of the job's.
void write_to(int fd, std::string_view text) { std::ignore = write_all(fd, text, "the terminal"); }

void report(std::string_view message, std::string_view excerpt, std::string_view hint) {
  std::string text = fmt("error: {}\n", message);
  for (const auto line : std::views::split(excerpt, '\n')) text += fmt("  {}\n", std::string_view(line));
  if (!hint.empty()) text += fmt("hint: {}\n", hint);
  write_to(STDERR_FILENO, text);
}

}  // namespace

void print(std::string_view text) { write_to(STDOUT_FILENO, text); }

void say(std::string_view text) { write_to(STDERR_FILENO, fmt("muster: {}\n", text)); }

void complain(const Error& error) { report(error.message, {}, error.hint); }

void complain(std::string_view context, const Cause& cause) {
  report(fmt("{}: {}", context, cause.message()), cause.excerpt(), cause.hint());
}

int report_error(const Error& error) {
  complain(error);
  return error.kind == Error::Kind::usage ? wrong_usage : exit_code::own_fault;
}

bool is_ignored(int signal) {
  struct sigaction action{};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

std::string tabulate(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column + 1 < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t column = 0; column + 1 < row.size(); ++column) text += fmt("{:{}}", row[column], widths[column] + 2);
    text += row.back() + "\n";
  }
  return text;
}

std::string short_path(const std::string& path) {
  std::error_code ignored;
  const Path here = std::filesystem::current_path(ignored);
  return is_within(path, here) ? Path(path).lexically_relative(here).native() : path;
}

}  // namespace muster
