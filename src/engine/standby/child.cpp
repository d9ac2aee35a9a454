#include "engine/standby/child.hpp"

#include <unistd.h>

#include "base/own_binary.hpp"
#include "base/text.hpp"
#include "engine/detached/process.hpp"
#include "engine/standby/standby.pb.h"

namespace muster::standby {

Result<Child> Child::start(std::vector<std::string> words, std::string_view input, Command command) {
  const Fd secret = TRY(memory_file(input));
  Child child{.errors = TRY(memory_file({}))};
  command.arguments = std::move(words);
  command.arguments.insert(command.arguments.begin(), "muster");
  command.program = own_binary;
  command.input = secret.get();
  command.errors = child.errors.get();
  command.folder = "/";
  child.process = TRY(spawn(command));
  return child;
}

Error Child::last_words(std::string_view name, ExitStatus status) const {
  constexpr std::string_view error_mark = "error: ";
  constexpr std::string_view hint_mark = "hint: ";
  ::lseek(errors.get(), 0, SEEK_SET);
  Error error{fmt("{} {}", name, status.describe())};
  for (const auto& line : split(read_to_end(errors.get(), name).value_or(""), '\n')) {
    if (line.starts_with(hint_mark)) {
      error.hint = line.substr(hint_mark.size());
    } else {
      error.message += ": " + line.substr(line.starts_with(error_mark) ? error_mark.size() : 0);
    }
  }
  return error;
}

Result<Arrival> arrive() {
  Arrival arrival = TRY(arrive_from_parent());
  Handoff handoff;
  if (!handoff.ParseFromString(arrival.ticket)) return fail("the ticket is damaged");
  arrival.ticket = handoff.ticket();
  arrival.coordinator_host = handoff.coordinator_host();
  arrival.beside_staging = handoff.beside_staging();
  return arrival;
}

}  // namespace muster::standby
