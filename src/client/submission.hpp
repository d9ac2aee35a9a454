#pragma once

#include <thread>

#include "client/follower.hpp"
#include "client/shipper.hpp"

namespace muster {

// A job on its way: the engine allocates while the upload runs. All handlers are called on the loop.
class Submission {
 public:
  struct Handlers {
    Follower::Handlers job;
    std::function<void(Upload::Progress)> uploaded;
    std::function<void(const std::string&)> noted;
  };

  Submission(Loop& loop, Draft draft, Handlers handlers, Timings& timings);

  Result<> start();

  // After a good `start`. A failed upload ends the job, and shows in its status.
  Follower& follower() { return *follower_; }
  bool needs_client() const { return uploading_; }
  void stop(bool at_once, bool satisfied = false);

 private:
  void upload(const std::stop_token& stop);
  Result<Record> submit();

  Loop& loop_;
  Draft draft_;
  Handlers handlers_;
  Timings& timings_;
  std::unique_ptr<Store> staging_;
  std::unique_ptr<Follower> follower_;
  bool uploading_;
  std::jthread uploader_;
};

}  // namespace muster
