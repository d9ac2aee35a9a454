#pragma once

#include "cli/arguments.hpp"
#include "cli/errand.hpp"
#include "infer/direct_lines.hpp"
#include "infer/fleet.hpp"
#include "infer/lab/lab.hpp"

// What `map` and `serve` share.
namespace muster {

// Those of a job's options that apply to Muster's own workers, and a command's `own`.
std::vector<Option> worker_options(std::initializer_list<Option> own);
// Likewise, with those for running a model.
std::vector<Option> model_options(std::initializer_list<Option> own);

Result<uint32_t> count_option(const Settings& flags, std::string_view name, uint32_t fallback);

struct FedModel {
  infer::SavedModel model;
  std::vector<infer::Feed> feeds;  // The chosen signature's is the first.
};

// As --signature, --select and --prepare have it.
Result<FedModel> read_model(const Settings& flags, const Path& given, const Path& python, bool all_signatures);

Result<infer::Sharing> read_sharing(const Settings& flags);

// A model on a fleet of devices.
class ModelRun {
 public:
  ModelRun(Loop& loop, const Settings& flags) : loop_(loop), flags_(flags) {}

  // Reads the model, and checks it, the options and the cluster. `check` adds the command's own checks, which come
  // before the cluster is asked. Nothing is started.
  Result<> prepare(const Path& model, bool all_signatures, const std::function<Result<>()>& check);
  // For the page, with the cameras of --camera. It comes between the other two.
  Result<infer::Lab*> open_lab();
  Result<> start();

  const infer::SavedModel& model() const { return fed_.model; }
  const std::vector<infer::Feed>& feeds() const { return fed_.feeds; }
  infer::Fleet& fleet() { return *fleet_; }
  Errand& errand() { return *errand_; }
  Timings& timings() { return timings_; }

  // Each device's share, and with --timings what the time went on.
  void report();

 private:
  void send(Mail mail);
  void receive(const Mail& mail);

  Loop& loop_;
  const Settings& flags_;
  Timings timings_;
  FedModel fed_;
  Draft draft_;
  std::string folder_;  // Where the tasks find the model.
  std::vector<std::string> servers_;
  std::optional<infer::Fleet> fleet_;
  std::optional<infer::Lab> lab_;
  std::unique_ptr<infer::DirectLines> direct_;
  std::optional<Errand> errand_;
};

}  // namespace muster
