#pragma once

#include "engine/engine.hpp"
#include "engine/standby/placement.hpp"
#include "engine/standby/standby.hpp"

namespace muster::standby {

// Decides which standby runs which agent, and by which address they all reach the pool's host. It does no I/O.
class Ledger {
 public:
  Ledger(const Job& job, const Roll& roll, std::vector<std::string> addresses, Pool::Events events, Terms terms = {});

  void request(AllocationId id, const Resources& resources, std::string ticket);
  void release(AllocationId id);

  // False if that standby is not, or no longer, one of ours.
  bool hear(const ToPool& report);
  // Its link broke. It keeps its agents, and gets no more until it is heard again.
  void part(uint32_t number) { standbys_[number].linked = false; }
  // It has been silent for so long that its agents are dead, or it never came.
  void give_up(uint32_t number, Duration silence);
  // The engine says that it has ended.
  void write_off(uint32_t number, const Error& reason);

  ToStandby orders(uint32_t number) const;

 private:
  struct Standby {
    std::string host;
    Capacity capacity;
    std::optional<ToPool> report;
    bool linked = false;
    bool gone = false;
  };

  // One slot's place. It stays reserved from one allocation to the next.
  struct Berth {
    Slot slot;
    uint32_t standby = 0;
    std::optional<AllocationId> allocation;
    std::string ticket;
    bool granted = false;
  };

  void drop(uint32_t number, const Error& reason);
  void lose(Berth& berth, const Error& reason);
  void settle();
  Result<> choose_address();
  Result<> grant(Berth& berth);
  std::vector<Room> rooms() const;

  std::vector<Standby> standbys_;
  std::vector<Berth> berths_;
  std::vector<std::string> addresses_;
  std::string address_;
  Pool::Events events_;
  Terms terms_;
  std::string waiting_for_;
  bool failed_ = false;
};

}  // namespace muster::standby
