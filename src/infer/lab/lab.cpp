#include "infer/lab/lab.hpp"

#include <ranges>

#include "base/socket.hpp"
#include "infer/fleet.hpp"

namespace muster::infer {
namespace {

using model::Subject;

constexpr size_t most_turns = 16;
constexpr size_t most_arrangements = 4;  // Each in-graph one holds the model on every device.
constexpr uint32_t measuring_computations = 12;

Result<> check_answer(const Piece& answer) {
  return answer.error.empty() ? Result<>() : fail_usage("TensorFlow refused the input: " + answer.error);
}

}  // namespace

struct Lab::Work {
  Experiment experiment;
  model::Probe threshold;
  Arrangement::Key key;
  std::shared_ptr<Arrangement> arrangement;
  Seconds began_at = 0;
  Outcome outcome;

  bool uses(uint32_t device) const { return experiment.counts.empty() || experiment.counts[device] > 0; }
};

Lab::Lab(Loop& loop, Blueprint blueprint, const Gang& gang, std::span<const std::string> servers,
         std::map<std::string, std::string> cameras, std::function<void(Mail)> send)
    : loop_(loop),
      blueprint_(std::move(blueprint)),
      cameras_(std::move(cameras)),
      calls_(loop, std::move(send)),
      devices_(loop, calls_, gang, servers),
      attending_(loop.every(std::chrono::seconds(1), [this] {
        if (!turns_.empty()) devices_.attend();
      })) {
  devices_.lost = [this](uint32_t device) {
    discard([&](const Arrangement& old) { return old.seats.contains(device); });
  };
}

void Lab::receive(const Mail& mail) {
  devices_.receive(mail);
  calls_.hear(mail);
}

void Lab::end(std::string_view reason) {
  for (uint32_t device = 0; device < devices_.all.size(); ++device) {
    if (devices_.all[device].state != LabDevice::State::lost) devices_.lose(device, reason);
  }
}

const std::vector<LabDevice>& Lab::look_at_devices() {
  devices_.attend();
  return devices_.all;
}

const std::string* Lab::camera_of(const LabDevice& device) const {
  for (const std::string& name : {device.name, device.host}) {
    if (const auto found = cameras_.find(name); found != cameras_.end()) return &found->second;
  }
  return nullptr;
}

const Step* Lab::binarization() const {
  const auto found = std::ranges::find_last(feed().steps(), Step::Kind::binarize, &Step::kind);
  return found.empty() ? nullptr : &found.front();
}

std::vector<RanNode> Lab::graph_of(std::span<const Trace> traces) {
  // Two messages end to end are read as their union.
  if (!movable_) movable_ = movable_nodes(blueprint_.model.graph + feed().preparation().graph);
  return join_traces(traces, *movable_);
}

void Lab::enqueue(std::vector<Stage> stages, Next done) {
  if (turns_.size() >= most_turns) {
    return done(fail(Error::Kind::unreachable, "too many runs are waiting", "Try again once they have ended."));
  }
  turns_.emplace_back(std::deque(std::from_range, std::move(stages)), std::move(done));
  if (turns_.size() == 1) go_on({});
}

// Each stage begins on a later turn of the loop, when whatever ended the one before has had all its effects.
void Lab::go_on(Result<> outcome) {
  loop_.post([this, outcome = std::move(outcome)] {
    Turn& turn = turns_.front();
    if (outcome && !turn.stages.empty()) {
      const Stage stage = std::move(turn.stages.front());
      turn.stages.pop_front();
      return stage([this](Result<> result) { go_on(std::move(result)); });
    }
    const Next done = std::move(turn.done);
    turns_.pop_front();
    if (!turns_.empty()) go_on({});
    done(outcome);
  });
}

// Calls `next` once the result has been called `parts` times, with the first error.
Lab::Next Lab::gather(size_t parts, Next next) {
  if (parts == 0) next({});
  const auto state = std::make_shared<std::pair<size_t, Result<>>>(parts, Result<>());
  return [state, next = std::move(next)](Result<> part) {
    if (state->second) state->second = std::move(part);
    if (--state->first == 0) next(state->second);
  };
}

std::vector<Lab::Stage> Lab::get_ready(const std::shared_ptr<Work>& work) {
  // Each feed is a message of its own between servers, so the graph's own value is not sent.
  const auto& asked = work->experiment.input.threshold;
  if (const Step* step = binarization(); step != nullptr && asked && *asked != step->first.front()) {
    const float value = *asked;
    work->threshold = {{threshold_node_}, {{Type::float32, {}, {reinterpret_cast<const char*>(&value), sizeof value}}}};
  }
  return {[=, this](const Next& next) { next(choose_devices(*work)); },
          [=, this](const Next& next) { start_servers(*work, next); },
          [=, this](const Next& next) { arrange(*work, next); }, [=, this](const Next& next) { warm_up(*work, next); }};
}

Result<> Lab::choose_devices(Work& work) const {
  const Experiment& asked = work.experiment;
  work.began_at = precise_time();
  work.key = {asked.in_graph, asked.placements};
  for (uint32_t number = 0; number < devices_.all.size(); ++number) {
    const LabDevice& device = devices_.all[number];
    if (device.is_up()) work.key.devices.push_back(number);
    if (device.is_up() || asked.counts.empty() || asked.counts[number] == 0) continue;
    return fail(Error::Kind::unreachable,
                device.state == LabDevice::State::lost ? device.loss : device.name + " is still starting",
                "Give its computations to another device.");
  }
  if (work.key.devices.empty() || !devices_.all[work.key.devices.front()].is_task) {
    return fail(Error::Kind::unreachable, "no worker is up",
                "The job's log says what they wait for, or why they ended.");
  }
  if (!asked.in_graph || std::ranges::contains(arrangements_, work.key, &Arrangement::key)) return {};
  // What cannot work is refused before any port is opened for it.
  return Arrangement::make(blueprint_, work.key, devices_.all, 0).transform([](const Arrangement&) {});
}

void Lab::start_servers(const Work& work, const Next& next) {
  const auto lacks_server = [&](uint32_t device) { return work.key.in_graph && devices_.all[device].server.empty(); };
  const std::vector lacking(std::from_range, work.key.devices | std::views::filter(lacks_server));
  const Next started = gather(lacking.size(), next);
  for (const uint32_t task : lacking) {
    const auto heard = [=, this](const Result<model::Reply>& reply) {
      if (!reply) return started(fail_while(devices_.all[task].name + " did not start its server", reply.error()));
      devices_.all[task].server = reply->address;
      started({});
    };
    calls_.ask({task}, {Subject::port}, [=, this](const Result<model::Reply>& reply) {
      if (!reply) return heard(reply);
      // Each is a cluster of its own, so that none waits for another. A session joins them.
      const auto server = define_server(fmt(R"({{"cluster":{{"lab":["{}"]}},"task":{{"type":"lab","index":0}}}})",
                                            Address{devices_.all[task].address, reply->port}.text()));
      if (!server) return heard(Failure(server.error()));
      calls_.ask({task}, {.subject = Subject::serve, .words = {server->first, server->second}}, heard);
    });
  }
}

void Lab::arrange(Work& work, const Next& next) {
  if (const auto known = std::ranges::find(arrangements_, work.key, &Arrangement::key); known != arrangements_.end()) {
    work.arrangement = *known;
    arrangements_.splice(arrangements_.begin(), arrangements_, known);
    return next({});
  }
  for (const uint32_t device : work.key.devices) {
    if (!devices_.all[device].is_up())
      return next(fail(Error::Kind::unreachable, devices_.all[device].loss, "Run it again."));
  }
  auto made = Arrangement::make(blueprint_, work.key, devices_.all, next_replica_);
  if (!made) return next(Failure(made.error()));
  next_replica_ += work.key.devices.size();
  const auto arrangement = work.arrangement =
      arrangements_.emplace_front(std::make_shared<Arrangement>(*std::move(made)));
  if (arrangements_.size() > most_arrangements) {
    discard([oldest = arrangements_.back().get()](const Arrangement& old) { return &old == oldest; });
  }
  const Next opened = gather(arrangement->unopened.size(), next);
  for (auto& [device, setup] : std::exchange(arrangement->unopened, {})) {
    calls_.ask(
        arrangement->seats.at(device).route, {.subject = Subject::setup, .setup = std::move(setup)},
        [=, this](const Result<model::Reply>& reply) {
          if (!reply) blame(*arrangement, device, reply.error());
          opened(reply || !arrangement->key.in_graph ? Result<>() : fail_while("the graph's session", reply.error()));
        });
  }
}

// TensorFlow plans a graph at its first run, which is also when it is asked what it made of it.
void Lab::warm_up(const Work& work, const Next& next) {
  const auto arrangement = work.arrangement;
  const auto is_cold = [&](uint32_t device) {
    return work.uses(device) && devices_.all[device].is_up() &&
           arrangement->seats.at(device).warm_for != work.threshold.feeds;
  };
  const std::vector cold(std::from_range, work.key.devices | std::views::filter(is_cold));
  const Next warmed = gather(cold.size(), next);
  const Piece& row = work.experiment.input.row;
  for (const uint32_t device : cold) {
    Arrangement::Seat& seat = arrangement->seats.at(device);
    model::Request request = seat.request_for(row, work.threshold);
    for (model::Probe& probe : request.probes) probe.traces = true;
    calls_.ask(seat.route, std::move(request),
               [=, this, &seat, feeds = work.threshold.feeds](Result<model::Reply> reply) {
                 if (!reply) blame(*arrangement, device, reply.error());
                 if (!reply) return warmed(arrangement->key.in_graph ? Failure(reply.error()) : Result<>());
                 std::ranges::transform(reply->findings, seat.trace.runs.begin(), &model::Finding::trace);
                 if (reply->pieces.at(0).error.empty()) seat.warm_for = feeds;
                 warmed(check_answer(reply->pieces.at(0)));
               });
  }
}

void Lab::try_out(Work& work, const Next& next) {
  const Experiment& asked = work.experiment;
  Trial::Plan plan{asked.input.row, work.threshold, asked.policy, asked.total, asked.counts};
  if (!plan.policy) plan.total = std::ranges::fold_left(plan.counts, 0U, std::plus());
  work.outcome.setup_time = precise_time() - work.began_at;
  const auto faulted = [this, arrangement = work.arrangement](uint32_t device, const Error& fault) {
    blame(*arrangement, device, fault);
  };
  const auto done = [&work, next](std::vector<Computation> computations) {
    // All have the same input, so if one that came back was refused, that is the outcome.
    const auto is_refused = [](const Computation& one) { return one.is_answered && !one.answer.error.empty(); };
    const auto refused = std::ranges::find_if(computations, is_refused);
    if (refused != computations.end()) return next(check_answer(refused->answer));
    work.outcome.computations = std::move(computations);
    next({});
  };
  std::make_shared<Trial>(calls_, devices_, work.arrangement, std::move(plan), Trial::Handlers{faulted, done})->start();
}

// In one graph, the fault may be any device's, or the placements'.
void Lab::blame(const Arrangement& arrangement, uint32_t device, const Error& fault) {
  discard([&](const Arrangement& other) { return &other == &arrangement; });
  if (!arrangement.key.in_graph && devices_.all[device].is_up()) devices_.lose(device, fault.message);
}

void Lab::discard(const std::function<bool(const Arrangement&)>& is_unwanted) {
  std::erase_if(arrangements_, [&](const auto& old) {
    if (!is_unwanted(*old)) return false;
    for (const auto& [device, seat] : old->seats) {
      const bool leads_session = seat.is_on_server && device == seat.route.needs.front();
      if (!leads_session || !devices_.all[seat.route.task].is_up()) continue;
      calls_.ask({seat.route.task, seat.route.replica}, {Subject::close}, [](const Result<model::Reply>&) {});
    }
    return true;
  });
}

void Lab::run(Experiment experiment, Done<Outcome> done) {
  const auto work = std::make_shared<Work>(std::move(experiment));
  auto stages = get_ready(work);
  stages.emplace_back([=, this](const Next& next) { try_out(*work, next); });
  enqueue(std::move(stages), [this, work, done = std::move(done)](const Result<>& ended) {
    if (!ended) return done(Failure(ended.error()));
    for (const auto& [device, seat] : work->arrangement->seats) {
      if (std::ranges::contains(work->outcome.computations, std::optional(device), &Computation::device)) {
        work->outcome.traces.push_back(seat.trace);
      }
      if (!devices_.all[device].is_up()) work->outcome.losses.push_back(devices_.all[device].loss);
    }
    done(std::move(work->outcome));
  });
}

void Lab::measure(Input input, Done<void> done) {
  const auto work = std::make_shared<Work>(Experiment{std::move(input)});
  auto stages = get_ready(work);
  for (uint32_t device = 0; device < devices_.all.size(); ++device) {
    stages.emplace_back([=, this](const Next& next) {
      work->experiment.counts.assign(devices_.all.size(), 0);
      work->experiment.counts[device] = measuring_computations;
      try_out(*work, [=, this](const Result<>& ended) {
        const auto& computations = work->outcome.computations;
        if (ended && std::ranges::all_of(computations, &Computation::is_answered)) {
          devices_.all[device].speed = computations.size() / computations.back().received;
        }
        next(ended);
      });
    });
  }
  enqueue(std::move(stages), std::move(done));
}

void Lab::preview(Input input, Done<Preview> done) {
  const auto work =
      std::make_shared<Work>(Experiment{.input = std::move(input), .policy = Policy::nearest, .total = 1});
  const auto views = std::make_shared<std::vector<Tensor>>();
  const auto fastest = std::ranges::max_element(
      devices_.all, {}, [](const LabDevice& device) { return std::pair(device.is_up(), device.speed); });
  if (fastest->is_up()) {
    work->experiment.policy.reset();
    work->experiment.counts.resize(devices_.all.size());
    work->experiment.counts[fastest - devices_.all.begin()] = 1;
  }
  auto stages = get_ready(work);
  stages.emplace_back([=, this](const Next& next) { try_out(*work, next); });
  // In a run of their own, as drawing them takes longer than the steps do.
  stages.emplace_back([=, this](const Next& next) {
    const Computation& timed = work->outcome.computations.front();
    if (!timed.is_answered) return next(fail(Error::Kind::unreachable, timed.answer.error));
    model::Probe viewing = work->threshold;
    viewing.fetches = view_fetches_;
    calls_.ask(work->arrangement->seats.at(*timed.device).route,
               {.subject = Subject::probe, .pieces = {work->experiment.input.row}, .probes = {viewing, {}}},
               [=](Result<model::Reply> reply) {
                 if (!reply) return next(Failure(reply.error()));
                 *views = std::move(reply->findings.at(model::preparing).fetched);
                 next(check_answer(reply->pieces.at(0)));
               });
  });
  enqueue(std::move(stages), [=, done = std::move(done)](const Result<>& ended) {
    done(ended.transform([&] { return Preview{std::move(work->outcome.computations.front()), std::move(*views)}; }));
  });
}

void Lab::capture(uint32_t device, Done<std::string> done) {
  const LabDevice& holder = devices_.all[device];
  const std::string* source = camera_of(holder);
  if (source == nullptr) {
    return done(fail_usage(fmt("{} has no camera", holder.name),
                           fmt("Start Muster with --camera {}=/dev/video0.", holder.name)));
  }
  if (!holder.is_up()) return done(fail(Error::Kind::unreachable, holder.name + " is not up"));
  calls_.ask(
      {device}, {.subject = Subject::capture, .words = {*source}},
      [&holder, done = std::move(done)](Result<model::Reply> reply) {
        if (!reply)
          return done(fail(Error::Kind::unreachable, fmt("the camera of {}: {}", holder.name, reply.error().message)));
        done(std::move(reply->picture));
      });
}

}  // namespace muster::infer
