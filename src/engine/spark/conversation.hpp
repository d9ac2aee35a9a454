#pragma once

#include <optional>

#include "base/units.hpp"
#include "engine/spark/site.hpp"

namespace muster::spark {

// One of the driver's lines, "muster KEY VALUE". It begins with some `spark.*` properties and its `age` in
// milliseconds. Then come:
//   slots N            the tasks that its executors could run at once, busy or not; again whenever that changes
//   failed STAGE TEXT  by the stage's position among ours; tabs stand for line breaks
//   stopped            the SparkContext has ended
//   broken TEXT        an exception of the driver's own
struct Remark {
  std::string key;
  std::string value;
};

// Our end of a stream to companions/spark/Conversation.java. One thread may listen while another orders.
class Conversation {
 public:
  explicit Conversation(Fd stream) : stream_(std::move(stream)) {}

  // With a user's running SparkSession.
  static Result<Conversation> join(const Path& session_file);

  // Nothing once the driver has hung up, or has been silent for `patience`. It skips what else the driver prints.
  std::optional<Remark> listen(std::optional<Duration> patience = {});

  // Starts a barrier stage: its description, the binary's URL, the start command, the voucher's variable, the vouchers.
  Result<> order(const std::vector<std::string>& fields) const;

  // The driver then withdraws our stages, and ends if it is ours. It also ends `listen`.
  void hang_up() const;

 private:
  Fd stream_;
  std::string unread_;
};

}  // namespace muster::spark
