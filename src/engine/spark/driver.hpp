#pragma once

#include <memory>

#include "engine/spark/conversation.hpp"
#include "engine/spark/facts.pb.h"
#include "job/job.pb.h"

namespace muster::spark {

// The coordinator's Spark driver: a child that it starts with spark-submit, or a user's session.
class Driver {
 public:
  static Result<std::unique_ptr<Driver>> reach(const Job& job, const Facts& facts);

  explicit Driver(Conversation conversation, pid_t process = 0, Fd log = {})
      : conversation_(std::move(conversation)), process_(process), log_(std::move(log)) {}
  // Waits for a child to end, and so to give its executors back.
  ~Driver();

  Conversation& conversation() { return conversation_; }

  // Why it has hung up or stopped. It ends a child.
  Error explain_end();

 private:
  std::string end_child();

  Conversation conversation_;
  pid_t process_;
  Fd log_;
};

}  // namespace muster::spark
