#pragma once

#include <functional>

#include "coordinator/check.hpp"
#include "job/settings.hpp"

namespace muster {

struct CheckupNews {
  std::function<void(const Check&)> checked;
  std::function<void(const std::string&)> noted;
};

// Tries all that a job needs, ending with a tiny real one. It stops where a failure leaves nothing more to try.
void run_checkup(const Settings& flags, const CheckupNews& news);

}  // namespace muster
