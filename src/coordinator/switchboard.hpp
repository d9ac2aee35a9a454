#pragma once

#include <map>

#include "coordinator/protocol.pb.h"
#include "wire/link.hpp"

namespace muster {

// Passes mail between a job's attending client and its agents. It holds none back: the client bounds what is on its
// way.
class Switchboard {
 public:
  // `deserted` is called if the job has gone without a client for too long.
  Switchboard(Loop& loop, std::function<void(const Error&)> deserted) : loop_(loop), deserted_(std::move(deserted)) {}

  void await_client();
  void plug_client(Link& link);
  void unplug(const Link& link);  // Before any link is destroyed.
  void pass(Link& from, Mail mail);

 private:
  void tell_client(Mail mail);
  void tell_client(Mail::Kind kind, uint32_t task);

  Loop& loop_;
  std::function<void(const Error&)> deserted_;
  Link* client_ = nullptr;
  std::map<uint32_t, Link*> lines_;  // The open ones, by task.
  Loop::Watch patience_;
};

}  // namespace muster
