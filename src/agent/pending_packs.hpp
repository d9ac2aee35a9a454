#pragma once

#include <condition_variable>
#include <mutex>
#include <set>
#include <stop_token>

#include "base/error.hpp"
#include "staging/job_files.pb.h"

namespace muster {

// Lets the threads that fetch wait for packs that the client is still uploading.
class PendingPacks {
 public:
  void update(const Shipment& shipment) {
    const std::lock_guard lock(mutex_);
    pending_ = {shipment.pending_packs().begin(), shipment.pending_packs().end()};
    changed_.notify_all();
  }

  Result<> await(const std::string& pack, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (changed_.wait(lock, stop, [&] { return !pending_.contains(pack); })) return {};
    return fail(Error::Kind::cancelled, "the job was stopped");
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::set<std::string> pending_;
};

}  // namespace muster
