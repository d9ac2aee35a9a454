#pragma once

#include "engine/engine.hpp"
#include "engine/standby/standby.pb.h"

// For engines that get all their nodes at once and can start nothing later. The engine starts one standby on each node,
// which links to the pool and starts an agent for each ticket that it is given, for as long as the job lasts.
namespace muster::standby {

struct PoolOptions {
  Roll roll;
  std::vector<std::string> addresses;  // By which standbys may reach this host, the best first.
  Duration arrival_patience;           // From `open` until a standby that never linked counts as gone.
  // Called by `open`. The engine sees to it that each standby gets the invitation, with its own number.
  std::function<Result<>(uint16_t coordinator_port, const Invitation&)> invite;
};

std::unique_ptr<Pool> make_pool(const Job& job, PoolOptions options);

// Is a standby until the pool closes or goes, or SIGTERM comes, and leaves no process behind. It fails at once if no
// address answers, and else calls `linked`. The engine's `arrive` must be the one in child.hpp.
Result<> stand_by(const Invitation& invitation, std::string_view engine, const std::function<void()>& linked);

}  // namespace muster::standby
