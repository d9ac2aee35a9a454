#pragma once

#include "engine/engine.hpp"

namespace muster::ssh {

std::unique_ptr<Launcher> make_launcher();

}  // namespace muster::ssh
