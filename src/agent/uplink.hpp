#pragma once

#include "coordinator/protocol.pb.h"
#include "coordinator/spool.hpp"
#include "wire/link.hpp"

namespace muster {

// An agent's link to the coordinator. It dials again when the link breaks, and resumes the log where it ended.
class Uplink {
 public:
  // Shorter than the coordinator waits for us, so that our tasks are dead before others replace them.
  static constexpr Duration lease = std::chrono::seconds(45);

  struct Handlers {
    std::function<void(const ToAgent&)> received;
    std::function<void(Error)> expired;
  };

  Uplink(Loop& loop, const Tls& tls, Address coordinator, uint64_t allocation, Fd log_file, Handlers handlers);

  Result<> log(const Log& log);
  void report(const Report& report);
  void mail(Mail mail);  // Dropped while there is no link.

 private:
  void start_lease();
  void connect();
  void greet(std::unique_ptr<Link> link);
  void receive(const std::string& bytes);
  void feed();

  Loop& loop_;
  const Tls& tls_;
  Address coordinator_;
  uint64_t allocation_;
  Spool spool_;
  Handlers handlers_;
  std::unique_ptr<Link> link_;
  Loop::Watch dialling_;
  Loop::Watch lease_;
  Error last_fault_;
  std::optional<uint64_t> log_sent_;  // Known once we are welcomed.
  Report report_;
  std::string report_sent_;
};

}  // namespace muster
