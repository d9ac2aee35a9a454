#pragma once

#include <span>

#include "base/error.hpp"
#include "coordinator/protocol.pb.h"
#include "job/gang.hpp"
#include "model/protocol.hpp"

// The TensorFlow servers of a job.
namespace muster::infer {

// This task's address and its ServerDef.
Result<std::pair<std::string, std::string>> define_server(std::string_view tf_config);

// As `tf.train.ClusterSpec` takes it, in JSON. `addresses` has one for each task.
std::string cluster_spec(const Gang& gang, std::span<const std::string> addresses);

Mail mail_for(uint32_t task, const model::Request& request);
std::optional<model::Reply> reply_in(const Mail& mail);

// Asks each server for its address as its line opens. A server that answers is listening.
class RollCall {
 public:
  RollCall(size_t tasks, std::function<void(Mail)> send) : addresses_(tasks), send_(std::move(send)) {}

  void hear(const Mail& mail);
  bool is_complete() const { return !std::ranges::contains(addresses_, ""); }
  const std::vector<std::string>& addresses() const { return addresses_; }

 private:
  std::vector<std::string> addresses_;
  std::function<void(Mail)> send_;
};

}  // namespace muster::infer
