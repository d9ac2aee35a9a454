#pragma once

#include <map>

#include "base/loop.hpp"
#include "engine/standby/child.hpp"
#include "engine/standby/standby.pb.h"

namespace muster::standby {

// A standby's agents. It reaps all children of this process, and ends them when it is destroyed.
class Agents {
 public:
  Agents(Loop& loop, std::string engine, bool beside_staging, Loop::Callback changed);
  ~Agents();

  // Starts each ticket's agent once, and ends those that have no ticket.
  void obey(const ToStandby& orders);

  void describe_ended(ToPool& report) const;

 private:
  Result<> start(AllocationId id, const std::string& ticket, const std::string& coordinator_host);
  void reap();

  std::string engine_;
  bool beside_staging_;
  Loop::Callback changed_;
  std::map<AllocationId, Child> running_;
  std::map<AllocationId, Error> ended_;
  Loop::Watch reaper_;
};

}  // namespace muster::standby
