#include "fit/simulator.hpp"

#include <algorithm>

namespace muster::fit {
namespace {

class Simulation {
 public:
  Simulation(const Graph& graph, const Link& link)
      : graph_(graph), link_(link), places_(graph.buffers.size()), ran_(graph.operations.size()) {
    hold(graph.resident);
  }

  Result<> perform(Action action) {
    const bool runs = action.kind == Action::Kind::run;
    if (action.subject >= (runs ? ran_.size() : places_.size())) return fail("an action has no subject");
    forecast_.demands.push_back({held_, 0});
    return runs ? run(action.subject) : move(action.kind, action.subject);
  }

  Result<Forecast> finish() {
    if (std::ranges::contains(ran_, false)) return fail("an operation never runs");
    for (Id id = 0; id < places_.size(); ++id) {
      if (places_[id].present != graph_.buffers[id].result) return fail(fmt("buffer {} ends in the wrong place", id));
    }
    forecast_.seconds = now_ = std::max(now_, link_free_);
    hold(held_);
    return std::move(forecast_);
  }

 private:
  struct Place {
    bool present = false;
    bool saved = false;
    bool dropped = false;
    double arrives = 0;
    double copied = 0;
  };

  void hold(uint64_t bytes) {
    held_ = bytes;
    forecast_.peak = std::max(forecast_.peak, bytes);
    forecast_.memory.push_back({now_, bytes});
  }

  void take(uint64_t bytes) {
    forecast_.demands.back().takes = bytes;
    hold(held_ + bytes);
  }

  double transfer(double seconds) {
    link_free_ = std::max(now_, link_free_) + seconds;
    now_ += link_.burden * seconds;
    return link_free_;
  }

  Result<> run(Id id) {
    const Operation& operation = graph_.operations[id];
    const bool again = ran_[id];
    if (again && !operation.repeatable) return fail(fmt("`{}` runs twice", operation.name));
    if (!std::ranges::all_of(operation.after, [&](Id other) -> bool { return ran_[other]; })) {
      return fail(fmt("`{}` runs too early", operation.name));
    }
    for (const Id input : operation.inputs) {
      if (!places_[input].present) return fail(fmt("`{}` lacks buffer {}", operation.name, input));
      if (!again && graph_.buffers[input].pinned && places_[input].dropped) {
        return fail(fmt("buffer {} is pinned, but left the device", input));
      }
      now_ = std::max(now_, places_[input].arrives);
    }
    uint64_t kept = 0;
    uint64_t passing = operation.scratch;
    for (const Id output : operation.outputs) {
      (std::exchange(places_[output].present, true) ? passing : kept) += graph_.buffers[output].size;
    }
    take(kept + passing);
    now_ += operation.seconds;
    hold(held_ - passing);
    ran_[id] = true;
    if (again) {
      ++forecast_.recomputed;
      forecast_.recomputed_bytes += kept;
    }
    return {};
  }

  Result<> move(Action::Kind kind, Id id) {
    Place& place = places_[id];
    const Buffer& buffer = graph_.buffers[id];
    if (kind == Action::Kind::swap_in) {
      if (place.present || !place.saved) return fail(fmt("buffer {} cannot be swapped in", id));
      place.present = true;
      place.arrives = place.copied = transfer(link_.seconds_in(buffer.size));
      take(buffer.size);
    } else if (kind == Action::Kind::swap_out) {
      if (!place.present || place.saved || buffer.pinned) return fail(fmt("buffer {} cannot be swapped out", id));
      place.saved = true;
      place.copied = transfer(link_.seconds_out(buffer.size));
      ++forecast_.swapped;
      forecast_.swapped_bytes += buffer.size;
    } else {
      if (!place.present || (buffer.pinned && buffer.result)) return fail(fmt("buffer {} cannot be dropped", id));
      place.present = false;
      place.dropped = true;
      now_ = std::max(now_, place.copied);
      hold(held_ - buffer.size);
    }
    return {};
  }

  const Graph& graph_;
  const Link& link_;
  std::vector<Place> places_;
  std::vector<bool> ran_;
  uint64_t held_ = 0;
  double now_ = 0;
  double link_free_ = 0;
  Forecast forecast_;
};

}  // namespace

Result<Forecast> simulate(const Graph& graph, const Link& link, const Actions& actions) {
  Simulation simulation(graph, link);
  for (const Action action : actions) TRY(simulation.perform(action));
  return simulation.finish();
}

}  // namespace muster::fit
