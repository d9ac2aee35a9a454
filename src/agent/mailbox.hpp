#pragma once

#include "base/files.hpp"
#include "base/loop.hpp"
#include "coordinator/protocol.pb.h"

namespace muster {

// The agent's end of one task's line to the attending client. It never blocks, whatever the task does.
class Mailbox {
 public:
  Mailbox(Loop& loop, uint32_t task, std::function<void(Mail)> send)
      : loop_(loop), task_(task), send_(std::move(send)) {}

  // Returns the task's end.
  Result<Fd> open();

  // Says whether the line is open, as a new link to the coordinator needs.
  void announce() { tell(reading_ ? Mail::OPENED : Mail::CLOSED); }

  void deliver(std::string_view body);

 private:
  void tell(Mail::Kind kind, std::string body = {});
  void read();
  void write();

  Loop& loop_;
  uint32_t task_;
  std::function<void(Mail)> send_;
  Fd socket_;
  Fd room_;  // Readable while the socket is writable.
  Loop::Watch reading_;
  Loop::Watch writing_;
  std::string inbox_;
  std::string outbox_;
  size_t written_ = 0;
};

}  // namespace muster
