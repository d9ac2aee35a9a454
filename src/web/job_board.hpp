#pragma once

#include "web/job_watch.hpp"

namespace muster::web {

// The watches on the jobs that the page is asking about. Any thread may call it.
class JobBoard {
 public:
  // At once, from what is known so far. The first call for a running job starts to follow it.
  Sighting glance(Record record);

  // With its story.
  Result<std::shared_ptr<JobWatch>> study(Record record);

  // Lets go of the jobs that nobody has asked about for a minute.
  void tidy();

 private:
  struct Entry {
    std::shared_ptr<JobWatch> watch;
    Duration asked_at{};
    Duration studied_at{};
  };

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::vector<std::shared_ptr<JobWatch>> retired_;  // Ending one may wait for its cluster, so `tidy` does that.
};

}  // namespace muster::web
