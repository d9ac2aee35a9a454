#pragma once

#include "base/process.hpp"
#include "engine/engine.hpp"

namespace muster::standby {

// Another process of this very binary.
struct Child {
  pid_t process = 0;
  Fd errors;

  // Starts `muster WORDS...` as `command` says, with a secret on its standard input.
  static Result<Child> start(std::vector<std::string> words, std::string_view input, Command command);

  // Why it ended: "NAME exited with code 125: ITS ERROR", with its hint.
  Error last_words(std::string_view name, ExitStatus status) const;
};

// The `arrive` of a process whose standard input is a Handoff.
Result<Arrival> arrive();

}  // namespace muster::standby
