#pragma once

#include "model/protocol.hpp"

// What a worker can tell of where it runs.
namespace muster::model {

Machine describe_machine();
unsigned own_cores();
double steady_seconds();

// Throws if there is none.
uint16_t free_port();

}  // namespace muster::model
