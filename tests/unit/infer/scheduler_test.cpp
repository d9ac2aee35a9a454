#include "infer/scheduler.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <numeric>

namespace muster::infer {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

struct Machine {
  Seconds per_row = 0.001;
  Seconds round_trip = 0.0002;
  uint32_t quota = 1;
};

// Devices that work through their batches in order, on a fake clock.
class Simulation {
 public:
  static constexpr Seconds call_overhead = 0.0001;
  static constexpr Seconds tick = 0.025;

  Simulation(Policy policy, std::vector<Machine> given)
      : machines(std::move(given)),
        shares(machines.size()),
        scheduler_(policy, machines.size()),
        free_(machines.size()) {
    for (uint32_t device = 0; device < machines.size(); ++device) join(device);
  }

  void join(uint32_t device) {
    lose(device);
    scheduler_.join(device, machines[device].round_trip, machines[device].quota);
  }

  void lose(uint32_t device) {
    hang(device);
    free_[device] = now;
    scheduler_.leave(device);
  }

  // It neither answers nor is known to have gone.
  void hang(uint32_t device) {
    std::erase_if(answers_, [&](const auto& entry) { return entry.second.device == device; });
    free_[device] = 1e12;
  }

  void supply(uint64_t rows) {
    scheduler_.supply(rows);
    counted.resize(counted.size() + rows);
    missing += rows;
  }

  void step() {
    for (const auto& batch : scheduler_.plan(now, most_rows)) {
      RC_ASSERT(batch.rows >= 1U && batch.rows <= most_rows && batch.first + batch.rows <= counted.size());
      const Machine& machine = machines[batch.device];
      free_[batch.device] = std::max(free_[batch.device], now + machine.round_trip / 2) + compute_time(batch);
      answers_.emplace(free_[batch.device] + machine.round_trip / 2, batch);
    }
    if (answers_.empty() || answers_.begin()->first > now + tick) {
      now += tick;
      return;
    }
    const auto answer = answers_.extract(answers_.begin());
    now = std::max(now, answer.key());
    const auto batch =
        scheduler_.finish(answer.mapped().device, answer.mapped().id, compute_time(answer.mapped()), now);
    if (!batch) return;
    for (uint64_t row = batch->first; row < batch->first + batch->rows; ++row) ++counted[row];
    shares[batch->device] += batch->rows;
    missing -= batch->rows;
  }

  // Returns how long it took.
  Seconds run(uint64_t rows) {
    const Seconds start = now;
    for (supply(rows); missing > 0;) {
      RC_ASSERT(now < start + 1e4);
      step();
    }
    return now - start;
  }

  std::vector<Machine> machines;
  uint32_t most_rows = 512;
  Seconds now = 100;
  std::vector<int> counted;
  std::vector<uint64_t> shares;
  int64_t missing = 0;

 private:
  Seconds compute_time(const Scheduler::Batch& batch) const {
    return call_overhead + batch.rows * machines[batch.device].per_row;
  }

  Scheduler scheduler_;
  std::vector<Seconds> free_;
  std::multimap<Seconds, Scheduler::Batch> answers_;
};

std::vector<Machine> any_machines() {
  std::vector<Machine> machines(*rc::gen::inRange(1, 7));
  const auto between = [](int least, int most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); };
  for (Machine& machine : machines) {
    machine = {1e-4 * between(1, 100), 1e-3 * between(0, 100), static_cast<uint32_t>(between(0, 40))};
  }
  return machines;
}

Seconds ideal_time(const std::vector<Machine>& machines, uint64_t rows) {
  const auto add = [](double speed, const Machine& machine) { return speed + 1 / machine.per_row; };
  return rows / std::accumulate(machines.begin(), machines.end(), 0.0, add);
}

RC_GTEST_PROP(Scheduler, CountsEachRowOnceWhateverIsLost, ()) {
  const Policy policy = *rc::gen::element(Policy::fastest, Policy::round_robin, Policy::nearest, Policy::assigned);
  Simulation simulation(policy, any_machines());
  simulation.most_rows = *rc::gen::inRange(1U, 600U);
  for (const uint32_t choice : *rc::gen::arbitrary<std::vector<uint32_t>>()) {
    const uint32_t device = choice / 8 % simulation.machines.size();
    if (choice % 8 == 0) simulation.lose(device);
    if (choice % 8 == 1) simulation.join(device);
    if (choice % 8 == 2) simulation.machines[device].per_row = 1e-4 * (1 + choice % 199);
    if (choice % 8 >= 6) simulation.supply(choice % 97);
    for (uint32_t steps = choice % 5; steps > 0; --steps) simulation.step();
  }
  simulation.join(0);
  simulation.run(10);
  for (int late = 0; late < 50; ++late) simulation.step();
  RC_ASSERT(std::ranges::all_of(simulation.counted, [](int times) { return times == 1; }));
}

RC_GTEST_PROP(Scheduler, FastestComesWithinATenthOfTheIdeal, ()) {
  Simulation simulation(Policy::fastest, any_machines());
  const auto rows = static_cast<uint64_t>(10 / ideal_time(simulation.machines, 1));
  simulation.most_rows = 4096;
  RC_ASSERT(simulation.run(rows) < 1.1 * ideal_time(simulation.machines, rows));
}

RC_GTEST_PROP(Scheduler, FastestOutlivesDevicesThatHang, ()) {
  Simulation simulation(Policy::fastest, any_machines());
  const uint32_t survivor = *rc::gen::inRange<uint32_t>(0, simulation.machines.size());
  simulation.supply(2000);
  for (uint32_t device = 0; device < simulation.machines.size(); ++device) {
    for (int steps = *rc::gen::inRange(0, 20); steps > 0; --steps) simulation.step();
    if (device != survivor) simulation.hang(device);
  }
  RC_ASSERT(simulation.run(0) < 3 * ideal_time({simulation.machines[survivor]}, 2000) + 3);
  RC_ASSERT(std::ranges::all_of(simulation.counted, [](int times) { return times == 1; }));
}

RC_GTEST_PROP(Scheduler, AssignedCountsAreExactAfterEachRound, ()) {
  Simulation simulation(Policy::assigned, any_machines());
  simulation.machines.front().quota += 1;
  simulation.join(0);
  simulation.most_rows = *rc::gen::inRange(1U, 50U);
  const uint64_t rounds = *rc::gen::inRange(1, 5);
  uint64_t rows = 0;
  for (const Machine& machine : simulation.machines) rows += rounds * machine.quota;
  simulation.run(rows);
  for (size_t device = 0; device < simulation.machines.size(); ++device) {
    RC_ASSERT(simulation.shares[device] == rounds * simulation.machines[device].quota);
  }
}

TEST(Scheduler, FastestTakesUnderHalfOfRoundRobinsTimeOnUnequalDevices) {
  const std::vector<Machine> lab{{0.001}, {0.001}, {0.01}, {0.01}, {0.01, 0.1}};
  Simulation fastest(Policy::fastest, lab);
  Simulation in_turn(Policy::round_robin, lab);
  EXPECT_LT(fastest.run(32'000), in_turn.run(32'000) / 2);
  EXPECT_THAT(in_turn.shares, Each(6400));
}

TEST(Scheduler, NearestUsesTheShortestLinkUntilItIsLost) {
  Simulation simulation(Policy::nearest, {{0.001, 0.03}, {0.01, 0.01}, {0.001, 0.02}});
  simulation.run(100);
  simulation.lose(1);
  simulation.run(50);
  EXPECT_THAT(simulation.shares, ElementsAre(0, 100, 50));
}

TEST(Scheduler, ASlowDeviceDelaysNoLoneRow) {
  Simulation simulation(Policy::fastest, {{0.1}, {0.001}});
  for (int warming = 0; warming < 5; ++warming) simulation.run(1);
  for (int request = 0; request < 2000; ++request) {
    ASSERT_LT(simulation.run(1), 0.002) << request;
    simulation.now += 0.01;
  }
}

TEST(Scheduler, TriesADeviceAgainThatWasSlowForAWhile) {
  Simulation simulation(Policy::fastest, {{0.01}, {0.5}});
  for (int request = 0; request < 200; ++request) simulation.run(1);
  simulation.machines[1].per_row = 0.001;
  for (int request = 0; request < 10'000; ++request) simulation.run(1);
  EXPECT_LT(simulation.run(1), 0.002);
}

}  // namespace
}  // namespace muster::infer
