#pragma once

#include <mutex>
#include <thread>

#include "client/follower.hpp"
#include "web/log_index.hpp"
#include "web/usage_history.hpp"

namespace muster::web {

// Follows one job on a thread of its own, as asking a cluster blocks.
class JobWatch {
 public:
  // What the job's log holds.
  struct Story {
    LogIndex lines;
    UsageHistory usage;
    std::vector<Log::Turn> turns;
    std::map<uint32_t, std::string> unfinished;  // By task: its progress bar.
    bool is_caught_up = false;
    std::optional<Error> fault;
  };

  // `known` stands until the cluster has answered. Without a `story` to fill, the log is not fetched.
  JobWatch(Sighting known, std::optional<Story> story);
  ~JobWatch();

  Sighting sighting() const;
  bool has_story() const { return story_.has_value(); }

  auto read(const auto& reader) {
    const std::scoped_lock lock(mutex_);
    return reader(*story_);
  }

 private:
  void follow(const std::stop_token& stop);
  Result<> catch_up_and_follow(const std::stop_token& stop);
  void take_log(const Log& log);

  mutable std::mutex mutex_;
  Sighting sighting_;
  std::optional<Story> story_;
  Loop loop_;
  std::unique_ptr<Follower> follower_;
  std::jthread thread_;
};

}  // namespace muster::web
