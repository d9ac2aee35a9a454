#include "engine/ssh/gateway.hpp"

#include <unistd.h>

#include <csignal>

#include "base/process_tree.hpp"
#include "base/text.hpp"
#include "engine/standby/child.hpp"
#include "staging/served_store.hpp"
#include "wire/tunnel.hpp"

namespace muster::ssh {
namespace {

// "PID.START", as ids are reused. Empty if it has ended.
std::string name_of(pid_t process) {
  const auto facts = describe_process(process);
  return facts && !facts->ended ? fmt("{}.{}", process, facts->started) : "";
}

Result<std::string> start(const std::string& role, std::string_view input) {
  using Words = std::vector<std::string>;
  Pipe pipe = TRY(make_pipe());
  const auto child =
      TRY(standby::Child::start(role == "coordinator" ? Words{role, "ssh"} : Words{"engine", "ssh", role}, input,
                                {.output = pipe.write.get(), .own_session = true}));
  pipe.write = {};
  const std::string printed = TRY(read_to_end(pipe.read.get(), role));
  if (printed.empty()) return Failure(child.last_words("the " + role, wait_for(child.process)));
  return name_of(child.process) + "\n" + printed;
}

std::string send_signal(const std::string& name, std::string_view signal) {
  const pid_t process = parse_number<pid_t>(name.substr(0, name.find('.'))).value_or(0);
  if (name.empty() || name_of(process) != name) return "";
  ::kill(process, parse_number<int>(signal).value_or(0));
  return name;
}

}  // namespace

Result<> be_gateway() {
  const auto tunnels = std::make_shared<TunnelExit>();
  answer_calls(STDIN_FILENO, Fd(STDOUT_FILENO), [tunnels](const HttpRequest& request) -> Result<std::string> {
    if (request.method == TunnelExit::method) return tunnels->answer(request);
    if (request.method == call::start) return start(request.target, request.body);
    if (request.method == call::signal) return send_signal(request.target, request.body);
    FolderStore staging(request.headers.at(call::folder_header));
    return carry_out(staging, request);
  });
  return {};
}

}  // namespace muster::ssh
