#pragma once

#include <list>

#include "infer/lab/instruments.hpp"
#include "infer/lab/trial.hpp"

namespace muster::infer {

// Experiments on a job's workers, beside whatever its fleet does: the same row in either kind of replication, with any
// shares and placements. They run one at a time, so that none disturbs another's times.
class Lab {
 public:
  static constexpr uint32_t most_computations = 1000;

  template <class T>
  using Done = std::function<void(Result<T>)>;

  struct Input {
    Piece row;
    std::optional<float> threshold;  // In place of `binarize`'s own.
  };

  struct Experiment {
    Input input;
    bool in_graph = false;
    std::vector<std::string> placements;  // As --place takes them.
    std::optional<Policy> policy;         // With `total`; otherwise `counts`, by device.
    uint32_t total = 0;
    std::vector<uint32_t> counts;
  };

  struct Outcome {
    Seconds setup_time = 0;  // For servers, sessions and first calls, none of which is in the times below.
    std::vector<Computation> computations;
    std::vector<Trace> traces;
    std::vector<std::string> losses;  // Of devices, meanwhile.
  };

  struct Preview {
    Computation computation;
    std::vector<Tensor> views;  // As `Views` fetches them.
  };

  // `cameras` has what `capture` takes a picture from, by a device's name or host.
  Lab(Loop& loop, Blueprint blueprint, const Gang& gang, std::span<const std::string> servers,
      std::map<std::string, std::string> cameras, std::function<void(Mail)> send);

  void receive(const Mail& mail);
  void show(const Status& status) { devices_.show(status); }
  void end(std::string_view reason);  // The job has.

  // In-graph, this first starts a TensorFlow server on each worker that has none.
  void run(Experiment experiment, Done<Outcome> done);
  // Finds each device's speed, while the others rest.
  void measure(Input input, Done<void> done);
  void preview(Input input, Done<Preview> done);
  void capture(uint32_t device, Done<std::string> done);

  const std::vector<LabDevice>& look_at_devices();
  const std::string* camera_of(const LabDevice& device) const;
  const Feed& feed() const { return blueprint_.feed; }
  const Step* binarization() const;  // The last.
  std::vector<RanNode> graph_of(std::span<const Trace> traces);

 private:
  using Next = Done<void>;
  using Stage = std::function<void(Next)>;
  struct Work;

  void enqueue(std::vector<Stage> stages, Next done);
  void go_on(Result<> outcome);
  Next gather(size_t parts, Next next);

  std::vector<Stage> get_ready(const std::shared_ptr<Work>& work);
  Result<> choose_devices(Work& work) const;
  void start_servers(const Work& work, const Next& next);
  void arrange(Work& work, const Next& next);
  void warm_up(const Work& work, const Next& next);
  void try_out(Work& work, const Next& next);
  void blame(const Arrangement& arrangement, uint32_t device, const Error& fault);
  void discard(const std::function<bool(const Arrangement&)>& is_unwanted);

  struct Turn {
    std::deque<Stage> stages;
    Next done;
  };

  Loop& loop_;
  Blueprint blueprint_;
  std::map<std::string, std::string> cameras_;
  Calls calls_;
  LabDevices devices_;
  std::string threshold_node_ = blueprint_.feed.preparation().threshold;
  std::vector<std::string> view_fetches_ = make_views(blueprint_.feed).fetches;
  std::optional<std::set<std::string>> movable_;
  std::list<std::shared_ptr<Arrangement>> arrangements_;  // The latest used first.
  uint32_t next_replica_ = Calls::first_replica;
  std::deque<Turn> turns_;  // The first is under way.
  Loop::Watch attending_;
};

}  // namespace muster::infer
