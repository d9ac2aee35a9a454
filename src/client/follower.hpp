#pragma once

#include "client/record.pb.h"
#include "coordinator/protocol.pb.h"
#include "engine/engine.hpp"
#include "staging/job_files.hpp"
#include "wire/link.hpp"

namespace muster {

// Keeps up with one job: through its coordinator while that can be reached, and otherwise through the engine and
// staging. What it is told to pass on goes out whenever a link comes up.
class Follower {
 public:
  struct Handlers {
    std::function<void(const Status&)> changed;
    std::function<void(std::string_view frames)> logged;  // Without it, the log is not fetched.
    std::function<void(const Mail&)> mailed;              // With it, this client attends the job.
  };

  // `launcher` may be one that has already met the cluster.
  static Result<std::unique_ptr<Follower>> open(Loop& loop, Record record, Handlers handlers,
                                                std::unique_ptr<Launcher> launcher = nullptr);

  // Until the job ends, or `enough` says so. Outlasts a cluster that is briefly out of reach.
  Result<> follow(const std::function<bool()>& enough);

  // Until it knows the job's present state, and has the log up to that.
  Result<> catch_up();
  bool is_caught_up() const { return first_log_size_ && (!handlers_.logged || log_offset_ >= *first_log_size_); }

  void pass_on(const Shipment& shipment);
  void mail(Mail mail);  // Dropped while there is no link.
  void stop(bool at_once, bool satisfied = false);
  void abandon(const Error& reason);

  const Record& record() const { return record_; }
  const Status& status() const { return status_; }
  Store& staging() { return *staging_; }

 private:
  Follower(Loop& loop, Record record, Handlers handlers, std::unique_ptr<Launcher> launcher, const std::string& key);

  Result<> look(const std::function<bool()>& enough);
  Result<> wait_in_queue(const Whereabouts& where);
  Result<> connect(const Address& coordinator, const std::function<bool()>& enough);
  Result<bool> read_staging();
  Result<> end_as(Status::Phase phase, const Cause& cause, bool cancel);
  Result<> end_as_asked();
  void receive(const std::string& bytes);
  void lose_link();
  void tell(const ToCoordinator& message);
  void update(Status status);
  void take_log(const LogStretch& stretch);

  Loop& loop_;
  Record record_;
  Handlers handlers_;
  std::unique_ptr<Launcher> launcher_;
  Tls tls_;
  std::unique_ptr<Store> staging_;
  JobFiles files_;
  std::unique_ptr<Link> link_;
  Status status_;
  uint64_t log_offset_ = 0;
  std::optional<uint64_t> first_log_size_;  // Set with the first status.
  ToCoordinator shipment_;
  ToCoordinator last_wish_;  // To stop, or to abandon.
};

struct Sighting {
  Record record;
  Result<Status> status;
};

// A job's present state. It asks the cluster only about a job that is not known to have ended.
Sighting sight(Record record);

}  // namespace muster
