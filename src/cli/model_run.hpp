#pragma once

#include "cli/arguments.hpp"
#include "cli/errand.hpp"
#include "infer/fleet.hpp"

// What `map` and `serve` share.
namespace muster {

// Those of a job's options that apply to Muster's own workers, and a command's `own`.
std::vector<Option> worker_options(std::initializer_list<Option> own);
// Likewise, with those for running a model.
std::vector<Option> model_options(std::initializer_list<Option> own);

Result<uint32_t> count_option(const Settings& flags, std::string_view name, uint32_t fallback);

// A model on a fleet of devices.
class ModelRun {
 public:
  ModelRun(Loop& loop, const Settings& flags) : loop_(loop), flags_(flags) {}

  // Reads the model, and checks it, the options and the cluster. `check` adds the command's own checks, which come
  // before the cluster is asked. Nothing is started.
  Result<> prepare(const Path& model, bool all_signatures, const std::function<Result<>()>& check);
  Result<> start();

  const infer::SavedModel& model() const { return model_; }
  const std::vector<infer::Feed>& feeds() const { return feeds_; }  // The chosen signature's is the first.
  infer::Fleet& fleet() { return *fleet_; }
  Errand& errand() { return *errand_; }
  Timings& timings() { return timings_; }

  // Each device's share, and with --timings what the time went on.
  void report();

 private:
  Result<> read_model(const Path& given, const Path& python, bool all_signatures);

  Loop& loop_;
  const Settings& flags_;
  Timings timings_;
  infer::SavedModel model_;
  std::vector<infer::Feed> feeds_;
  Draft draft_;
  std::optional<infer::Fleet> fleet_;
  std::optional<Errand> errand_;
};

}  // namespace muster
