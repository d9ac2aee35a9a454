#include "engine/mesos/mesos.hpp"

#include "base/text.hpp"
#include "engine/bootstrap/node.hpp"
#include "engine/detached/process.hpp"
#include "engine/mesos/calls.hpp"

namespace muster {
namespace {

Result<Arrival> arrive() {
  if (!variable(bootstrap::voucher_variable)) return arrive_from_parent();
  Arrival arrival = TRY(bootstrap::arrive());
  arrival.private_variables.emplace_back(mesos::ports_variable);
  for (const std::string& word : split(variable(mesos::ports_variable).value_or(""), ',')) {
    if (const auto port = parse_number<uint16_t>(word)) arrival.ports.push_back(*port);
  }
  return arrival;
}

}  // namespace

const Engine mesos_engine{.name = "mesos",
                          .remote = true,
                          .enforces_memory = false,  // Only agents with the cgroups/mem isolator do.
                          .make_launcher = mesos::make_launcher,
                          .make_pool = mesos::make_pool,
                          .arrive = arrive};

}  // namespace muster
