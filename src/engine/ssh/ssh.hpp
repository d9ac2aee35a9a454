#pragma once

#include "engine/engine.hpp"

// Any machines that the user can log in to. The client holds one `ssh` to each, with a gateway at its far end. Through
// those it starts the coordinator on the first host and a standby on every host; both are detached, and outlast it.
namespace muster {

extern const Engine ssh_engine;

}  // namespace muster
