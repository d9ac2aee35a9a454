#pragma once

#include <condition_variable>
#include <deque>

#include "web/exchange.hpp"
#include "web/job_board.hpp"

namespace muster::web {

// /api/jobs: all the user's jobs. Disks and clusters block, so its own threads do the work, and the loop stays free.
class JobsApi {
 public:
  explicit JobsApi(Loop& loop) : loop_(loop) {}

  // Both this and `respond` are called on the loop.
  void answer(Request request, Respond respond);

 private:
  void hand_over(std::function<void()> chore);
  void work(const std::stop_token& stop);
  Result<HttpResponse> route(const Request& request);

  Loop& loop_;
  JobBoard board_;
  Loop::Watch tidying_;
  std::mutex mutex_;
  std::condition_variable_any filled_;
  std::deque<std::function<void()>> chores_;
  std::vector<std::jthread> clerks_;  // Started by the first request.
};

}  // namespace muster::web
