#pragma once

#include "base/environment.hpp"
#include "job/gang.hpp"

namespace muster {

struct Attempt {
  const Job& job;
  const Gang& gang;
  uint32_t number;  // From 1.
  const Wiring& wiring;
  std::string interface;  // The network interface that has this host's address in the wiring; may be empty.
};

// Adds what TensorFlow, PyTorch and JAX expect of their launchers. Who and where the tasks are is always set; a tuning
// variable only if the user has not.
Variables task_variables(const Attempt& attempt, uint32_t task, Variables variables);

}  // namespace muster
