#include "base/environment.hpp"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.hpp"

namespace muster {

Variables current_variables() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const size_t equals = text.find('='); equals != std::string_view::npos) {
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return variables;
}

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

Path xdg_folder(const char* name, std::string_view fallback) {
  if (const auto value = variable(name); value && value->starts_with('/')) return *value;
  return Path(variable("HOME").value_or("/")) / fallback;
}

std::optional<Path> find_program(std::string_view name, std::string_view search_path) {
  for (const auto& folder : name.contains('/') ? std::vector<std::string>{""} : split(search_path, ':')) {
    const Path candidate = Path(folder) / name;
    if (is_file(candidate) && ::access(candidate.c_str(), X_OK) == 0) {
      return std::filesystem::absolute(candidate).lexically_normal();
    }
  }
  return std::nullopt;
}

std::string host_name() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

std::string user_name() {
  // A static binary cannot ask NSS, so a directory user's name comes from the login's variables.
  for (const char* name : {"USER", "LOGNAME"}) {
    if (auto value = variable(name)) return *std::move(value);
  }
  std::string id = std::to_string(::getuid());
  for (const auto& line : split(read_file("/etc/passwd").value_or(""), '\n')) {
    if (const auto fields = split(line, ':'); fields.size() > 2 && fields[2] == id) return fields[0];
  }
  return id;
}

unsigned usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : ::sysconf(_SC_NPROCESSORS_ONLN);
}

}  // namespace muster
