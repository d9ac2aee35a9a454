#pragma once

#include <variant>

#include "base/units.hpp"
#include "engine/mesos/resources.hpp"

// The part of the v1 scheduler API that we use, as include/mesos/v1/scheduler/scheduler.proto has it.
namespace muster::mesos {

struct TaskRef {
  std::string task;
  std::string agent;
};

struct Offer {
  std::string id;
  std::string agent;
  std::string host;
  std::vector<Resource> resources;
};

namespace event {

struct Subscribed {
  std::string framework;
  Duration heartbeat_period{};
};
struct Offers {
  std::vector<Offer> offers;
};
struct Rescind {
  std::string offer;
};
struct Update {
  TaskRef of;
  std::string state;   // "TASK_RUNNING"
  std::string reason;  // "REASON_INVALID_OFFERS"; may be empty.
  std::string message;
  std::string uuid;  // Empty unless it must be acknowledged.
};
struct Heartbeat {};
// The master will have no more to do with this subscription.
struct Refusal {
  std::string message;
};
struct Other {};

}  // namespace event

using Event = std::variant<event::Subscribed, event::Offers, event::Rescind, event::Update, event::Heartbeat,
                           event::Refusal, event::Other>;

struct Launch {
  TaskRef as;
  uint64_t allocation = 0;
  std::string host;
  std::vector<Resource> resources;
  std::string voucher;  // The ledger leaves this to its caller.
};

namespace call {

struct Accept {
  std::string offer;
  std::vector<Launch> launches;
};
struct Decline {
  std::vector<std::string> offers;
};
struct Revive {};
struct Suppress {};
struct Kill {
  TaskRef which;
};
struct Acknowledge {
  TaskRef of;
  std::string uuid;
};
struct Reconcile {
  std::vector<TaskRef> tasks;
};
struct Teardown {};

}  // namespace call

using Call = std::variant<call::Accept, call::Decline, call::Revive, call::Suppress, call::Kill, call::Acknowledge,
                          call::Reconcile, call::Teardown>;

}  // namespace muster::mesos
