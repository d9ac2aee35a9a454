#pragma once

#include <optional>

#include "base/store.hpp"
#include "engine/slurm/facts.pb.h"
#include "job/job.pb.h"

namespace muster::slurm {

// What this engine adds to a job's folder in staging, which is on a disk that the nodes share with the client.
class JobFolder {
 public:
  explicit JobFolder(const Job& job);

  Path ticket() const { return folder_ / "ticket"; }
  Path output() const { return folder_ / "slurm.out"; }  // What Slurm and the coordinator print.

  Result<> put_contact(const std::string& address) const;
  Result<std::optional<std::string>> contact() const;  // Nothing until a coordinator has started.
  Result<std::string> read_output() const;

 private:
  Path folder_;
};

Facts facts_of(const Job& job);

// Of the job and its steps.
std::string name_of(const Job& job);

// A ticket starts with its length, as an agent's input stays open after it.
std::string frame_ticket(std::string_view ticket);
Result<std::string> read_ticket();

}  // namespace muster::slurm
