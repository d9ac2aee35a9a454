#pragma once

#include "engine/engine.hpp"
#include "engine/standby/standby.pb.h"

// For engines that get all their nodes at once and can start little or nothing later. The engine starts one standby on
// each node, which links to the pool and starts an agent for each ticket that it is given, for as long as the job
// lasts.
namespace muster::standby {

// What becomes of a standby that goes.
struct Terms {
  Error departure{"its host told Muster to end, as it does when it shuts down"};  // Why one would get SIGTERM.
  // Set by an engine that can start another after all. It is called when no standby is left for a slot, must not block,
  // and is given the next unused number.
  std::function<void(uint32_t number)> recruit;
};

struct PoolOptions {
  Roll roll;
  // By which standbys may reach this host, the best first. If empty, the engine writes them into the invitations.
  std::vector<std::string> addresses;
  Duration arrival_patience;  // From `open` or `recruit` until a standby that never linked counts as gone.
  // Called by `open`. The engine sees to it that each standby gets the invitation, with its own number.
  std::function<Result<>(uint16_t coordinator_port, const Invitation&)> invite;
  Terms terms;
};

class StandbyPool : public Pool {
 public:
  // For an engine that learns of a standby's end before the pool would. Any thread may call it.
  virtual void write_off(uint32_t number, Error reason) = 0;
};

std::unique_ptr<StandbyPool> make_pool(const Job& job, PoolOptions options);

// Is a standby until the pool closes or goes, or SIGTERM comes, and leaves no process behind. It fails at once if no
// address answers, and else calls `linked`. The engine's `arrive` must be the one in child.hpp.
Result<> stand_by(const Invitation& invitation, std::string_view engine, const std::function<void()>& linked);

}  // namespace muster::standby
