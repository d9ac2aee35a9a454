#pragma once

#include <map>
#include <set>

#include "engine/engine.hpp"
#include "engine/mesos/protocol.hpp"

namespace muster::mesos {

// The scheduler's books: what is wanted, launched and being killed. It does no I/O.
//
// No offer is kept: each is used or declined in the next step, and offers are suppressed while nothing is wanted. Any
// call may be lost, even after its 202, so a task stays in doubt until the master speaks of it, and each heartbeat
// asks again.
class Ledger {
 public:
  struct Terms {
    std::string task_prefix;
    std::set<std::string> hosts;  // In lower case. Empty for any.
    uint32_t ports = 0;           // For each slot.
  };
  struct Loss {
    AllocationId id;
    event::Update update;
  };
  struct Step {
    std::vector<Call> calls;  // To be sent in this order.
    std::vector<Loss> losses;
  };

  // A launch that comes to nothing is tried on another offer, but not for ever.
  static constexpr int most_launches = 5;

  explicit Ledger(Terms terms) : terms_(std::move(terms)) {}

  void request(AllocationId id, const Amounts& size);
  void release(AllocationId id);

  // A subscription must start with its offers suppressed.
  void take(const Event& event);
  void disconnect();

  Step next_step();

  bool is_waiting() const { return !wanted_.empty(); }

  // What the offers have lacked; empty if none has come since the last request.
  const std::string& last_shortfall() const { return last_shortfall_; }

 private:
  struct Want {
    Amounts size;
    int launches = 0;
  };
  struct Task {
    std::string agent;
    std::optional<AllocationId> allocation;  // Nothing once it is to be killed.
    Want want;
    bool started = false;
    bool in_doubt = true;
  };

  void on(const event::Subscribed& subscribed);
  void on(const event::Offers& offered);
  void on(const event::Rescind& rescind);
  void on(const event::Update& update);
  void on(const event::Heartbeat& heartbeat);
  void on(const auto& /*other*/) {}

  void want(AllocationId id, const Want& want);
  void answer_offers();
  std::vector<Launch> fill(Offer& offer);

  Terms terms_;
  std::map<AllocationId, Want> wanted_;
  std::map<std::string, Task> tasks_;
  std::vector<Offer> offers_;
  Step step_;
  bool connected_ = false;
  bool suppressed_ = true;
  bool wants_more_ = false;  // Than when offers were last declined, so those are worth seeing again.
  std::string last_shortfall_;
};

}  // namespace muster::mesos
