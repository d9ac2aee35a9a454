#pragma once

#include "base/process.hpp"
#include "engine/engine.hpp"

// A coordinator or an agent that is started on this machine, with its ticket on its input.
namespace muster {

// Starts `muster ROLE ENGINE` as `command` says.
Result<pid_t> spawn_self(std::string role, std::string_view engine, std::string_view ticket, Command command);

// What that process finds.
Result<Arrival> arrive_from_parent();

// A new name for an `Arrival::scratch`.
Path temporary_scratch();

// For `Pool::open`: lets `DetachedLauncher::submit` return, and gives up our output. Until then, an error that ends the
// coordinator becomes the error of `submit`. The `note`, one printable word, goes into the job's handle.
Result<> announce_coordinator(uint16_t port, std::string_view note = {});

}  // namespace muster
