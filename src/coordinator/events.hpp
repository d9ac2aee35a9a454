#pragma once

#include <variant>

#include "coordinator/protocol.pb.h"
#include "engine/engine.hpp"

namespace muster {

namespace event {

struct Tick {};

// From the engine.
struct Granted {
  AllocationId id;
  std::string host;
};
struct Lost {
  AllocationId id;
  Error reason;
};
struct Waiting {
  std::string reason;
};
struct OutOfTime {
  Error reason;
};
// It is taking its nodes back, and may start the job again later.
struct Evicted {
  Duration notice;  // Until it kills.
};

// From agents. `Parted` is the end of a link, which the agent may mend by joining again.
struct Joined {
  AllocationId id;
  std::string address;
  std::string coordinator_address;
};
struct Parted {
  AllocationId id;
};
struct Reported {
  AllocationId id;
  Report report;
};

// From clients.
struct Shipped {
  bool complete;
};
struct UploaderLeft {};
struct StopAsked {
  bool at_once;
  bool satisfied = false;
};

// The job cannot go on, for a reason that is no task's.
struct Fault {
  Cause cause;
};

}  // namespace event

using Event = std::variant<event::Tick, event::Granted, event::Lost, event::Waiting, event::OutOfTime, event::Evicted,
                           event::Joined, event::Parted, event::Reported, event::Shipped, event::UploaderLeft,
                           event::StopAsked, event::Fault>;

namespace action {

struct Request {
  AllocationId id;
  Resources resources;
};
struct Release {
  AllocationId id;
};
// The orders have changed, and all agents are to have them.
struct Announce {};
struct Note {
  std::string text;
};

}  // namespace action

using Action = std::variant<action::Request, action::Release, action::Announce, action::Note>;

}  // namespace muster
