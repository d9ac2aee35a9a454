#pragma once

#include <optional>

#include "fit/planner.hpp"
#include "fit/task/cache.pb.h"

// What an adapter writes to `muster fit-plan`, and what it reads back: one JSON document each way. Adapters come out of
// the same binary, so this has no version. muster_fit/planner.py is the other end.
namespace muster::fit {

struct Request {
  Graph graph;
  std::string identity;              // The graph and the machine, less what is resident and what is measured.
  std::optional<uint64_t> gpu_free;  // Absent on a CPU.
  uint64_t held = 0;                 // How much of the step's memory is allocated already.
  uint64_t budget = 0;               // From an earlier reply, so that `auto` is settled once.
  uint32_t headroom_percent = 0;
  bool pooled = false;
  std::optional<Measurements> measurements;
  std::optional<Actions> proposal;  // A plan to forecast, in place of a search.
};

Result<Request> parse_request(std::string_view text);

Result<Problem> problem_of(const Request& request, const Measurements& measurements, uint64_t budget);

// A reply with no actions asks for the request again, with measurements.
std::string write_reply(uint64_t budget, const Plan* plan, std::string_view summary);

}  // namespace muster::fit
