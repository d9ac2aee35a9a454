#include "engine/detached/process.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/crypto.hpp"

namespace muster {

Result<pid_t> spawn_self(std::string role, std::string_view engine, std::string_view ticket, Command command) {
  const Fd input = TRY(memory_file(ticket));
  command.arguments = {"muster", std::move(role), std::string(engine)};
  // This is the running binary even after an upgrade has replaced its file.
  command.program = "/proc/self/exe";
  command.input = input.get();
  command.folder = "/";
  return spawn(command);
}

Result<Arrival> arrive_from_parent() {
  return Arrival{.ticket = TRY(read_to_end(STDIN_FILENO, "the ticket")), .scratch = temporary_scratch()};
}

Path temporary_scratch() {
  // Not /tmp, which is often memory.
  return Path(variable("TMPDIR").value_or("/var/tmp")) / ("muster-job-" + to_hex(random_bytes(8)));
}

Result<> announce_coordinator(uint16_t port, std::string_view note) {
  TRY(write_all(STDOUT_FILENO, note.empty() ? std::to_string(port) : fmt("{}/{}", port, note), "the port"));
  // The submitter reads our output to its end.
  const Fd null = TRY(open_file("/dev/null", O_WRONLY));
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(null.get(), fd);
  return {};
}

}  // namespace muster
