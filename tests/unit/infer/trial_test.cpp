#include "infer/lab/trial.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::infer {
namespace {

// Workers that answer in order, when they are told to, and that may be lost.
class Workers {
 public:
  static constexpr uint32_t count = 4;

  explicit Workers(bool in_graph) {
    arrangement_->key.in_graph = in_graph;
    devices_.lost = [](uint32_t) {};
    for (uint32_t device = 0; device < count; ++device) {
      devices_.all.push_back({.name = std::to_string(device), .state = LabDevice::State::up});
      const auto needs = in_graph ? std::vector<uint32_t>{0, 1, 2, 3} : std::vector{device};
      arrangement_->seats[device].route = {in_graph ? 0 : device, Calls::first_replica + device, needs};
    }
  }

  // Returns each list that the trial ended with.
  std::vector<std::vector<Computation>> run(const Trial::Plan& plan, int odds_of_loss) {
    std::vector<std::vector<Computation>> endings;
    const Trial::Handlers handlers{[](uint32_t, const Error&) {}, [&](auto all) { endings.push_back(std::move(all)); }};
    std::make_shared<Trial>(calls_, devices_, arrangement_, plan, handlers)->start();
    while (!asked_.empty()) {
      const auto desk = std::next(asked_.begin(), *rc::gen::inRange<size_t>(0, asked_.size()));
      const uint32_t replica = desk->first;
      const uint64_t id = desk->second.front();
      desk->second.pop_front();
      if (desk->second.empty()) asked_.erase(desk);
      if (*rc::gen::resize(100, rc::gen::inRange(0, 100)) < odds_of_loss)
        devices_.lose(replica - Calls::first_replica, "gone");
      Mail mail;
      model::encode(model::Reply{.replica = replica, .id = id, .pieces = {{1}}, .findings = {{}, {}}},
                    *mail.mutable_body());
      calls_.hear(mail);
    }
    return endings;
  }

  bool has_survivor() const { return std::ranges::any_of(devices_.all, &LabDevice::is_up); }

 private:
  Loop loop_;
  std::map<uint32_t, std::deque<uint64_t>> asked_;
  Calls calls_{loop_, [this](const Mail& mail) {
                 model::Request request;
                 std::string_view body = mail.body();
                 if (model::decode(body, request)) asked_[request.replica].push_back(request.id);
               }};
  LabDevices devices_{loop_, calls_, Gang(Job()), {}};
  std::shared_ptr<Arrangement> arrangement_ = std::make_shared<Arrangement>();
};

RC_GTEST_PROP(TrialProperty, EndsOnceWithEachDevicesCountWhateverIsLost, (bool in_graph, bool with_losses)) {
  Trial::Plan plan{.counts = *rc::gen::container<std::vector<uint32_t>>(Workers::count, rc::gen::inRange(0U, 9U))};
  plan.total = std::ranges::fold_left(plan.counts, 0U, std::plus());
  const auto endings = Workers(in_graph).run(plan, with_losses ? 10 : 0);
  RC_ASSERT(endings.size() == 1U);
  for (uint32_t device = 0; device < Workers::count; ++device) {
    RC_ASSERT(std::cmp_equal(std::ranges::count(endings[0], std::optional(device), &Computation::device),
                             plan.counts[device]));
  }
  RC_ASSERT(with_losses || std::ranges::all_of(endings[0], &Computation::is_answered));
}

RC_GTEST_PROP(TrialProperty, AnswersAllUnderAPolicyWhileADeviceIsLeft, (bool in_graph)) {
  const Trial::Plan plan{.policy = *rc::gen::element(Policy::fastest, Policy::round_robin, Policy::nearest),
                         .total = *rc::gen::inRange(1U, 40U)};
  Workers workers(in_graph);
  const auto endings = workers.run(plan, 10);
  RC_ASSERT(endings.size() == 1U && endings[0].size() == plan.total);
  RC_ASSERT(in_graph || !workers.has_survivor() || std::ranges::all_of(endings[0], &Computation::is_answered));
}

RC_GTEST_PROP(TrialProperty, KeepsTheWorkersSpansWithinTheFlightWhateverItsClockSays, (int clock_offset)) {
  Computation flight{.sent = 2, .received = 10};
  flight.take_times({.arrived_at = 100, .findings = {{101, 103}, {103, 104}}}, clock_offset);
  RC_ASSERT(flight.waiting.start >= 2 && flight.preparing.start == flight.waiting.start + 1);
  RC_ASSERT(flight.preparing.length == 2 && flight.computing.start + flight.computing.length <= 10);
}

}  // namespace
}  // namespace muster::infer
