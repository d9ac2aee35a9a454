#pragma once

#include "coordinator/protocol.pb.h"
#include "coordinator/spool.hpp"
#include "wire/link.hpp"

namespace muster {

// One client that follows the job. It is sent the log and the status at the pace it takes them.
class Viewer {
 public:
  Viewer(Link& link, const ToCoordinator::ClientHello& hello)
      : link_(link), wants_log_(hello.wants_log()), log_offset_(hello.log_offset()) {}

  void show(const Status& status) { *unsent_.mutable_status() = status; }

  // Sends the next thing, if the link is free.
  void feed(const Spool& spool);

 private:
  Link& link_;
  bool wants_log_;
  uint64_t log_offset_;
  ToClient unsent_;
};

}  // namespace muster
