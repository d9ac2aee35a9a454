#include "engine/local/local.hpp"

#include <unistd.h>

#include "base/crypto.hpp"

namespace muster {
namespace {

Result<Arrival> arrive() {
  // Not /tmp, which is often memory.
  const Path temporary = variable("TMPDIR").value_or("/var/tmp");
  return Arrival{.ticket = TRY(read_to_end(STDIN_FILENO, "the ticket")),
                 .scratch = temporary / ("muster-job-" + to_hex(random_bytes(8)))};
}

}  // namespace

const Engine local_engine{.name = "local",
                          .remote = false,
                          .enforces_memory = false,
                          .make_launcher = make_local_launcher,
                          .make_pool = make_local_pool,
                          .arrive = arrive};

Result<pid_t> spawn_local(std::string role, std::string_view ticket, Command command) {
  const Fd input = TRY(memory_file(ticket));
  command.arguments = {"muster", std::move(role), std::string(local_engine.name)};
  // This is the running binary even after an upgrade has replaced its file.
  command.program = "/proc/self/exe";
  command.input = input.get();
  command.folder = "/";
  return spawn(command);
}

}  // namespace muster
