#pragma once

#include <functional>

#include "base/store.hpp"
#include "staging/job_files.pb.h"

// Staging holds:
//   env/, code/   manifests and packs, which jobs share
//   jobs/ID/      shipment, stop, interruption, status (written at the end), log/ and results/
//   uses/ID       the job's pin
//   fetched/ID    marks that its results are on the client
namespace muster {

namespace area {
constexpr auto environments = "env";
constexpr auto code = "code";
constexpr auto binaries = "bin";
constexpr auto jobs = "jobs";
constexpr auto uses = "uses";
constexpr auto fetched = "fetched";
}  // namespace area

// Exit codes of a job that no task's code explains.
namespace exit_code {
constexpr int out_of_time = 124;
constexpr int own_fault = 125;
constexpr int stopped = 130;
}  // namespace exit_code

inline bool has_ended(const Status& status) { return status.phase() >= Status::SUCCEEDED; }

// One job's files in a store. Reading one that is not there yet is `absent`.
class JobFiles {
 public:
  JobFiles(Store& store, std::string id) : store_(&store), id_(std::move(id)) {}

  Result<> put_shipment(const Shipment& shipment) const;
  Result<Shipment> shipment() const;

  Result<> put_status(const Status& status) const;
  Result<Status> status() const;

  // How the job stood when the engine last took its nodes back. The engine may yet start it again.
  Result<> put_interruption(const Status& status) const;
  Result<Status> interruption() const;

  // A stretch replaces the one that starts at the same offset.
  Result<> put_log(const LogStretch& stretch) const;
  // Passes on the frames from `offset`, in order.
  Result<> read_log(uint64_t offset, const std::function<void(const LogStretch&)>& take) const;

  Result<> put_pin(const Pin& pin) const;
  Result<Pin> pin() const;

  // For a client that cannot reach the coordinator.
  Result<> ask_to_stop() const { return store_->put(name("stop"), ""); }
  bool is_asked_to_stop() const { return store_->get_all(name("stop")).has_value(); }

  Result<> mark_fetched() const;
  std::string results_area() const { return name("results"); }
  Result<> remove() const;

 private:
  std::string name(std::string_view file) const;

  Store* store_;
  std::string id_;
};

}  // namespace muster
