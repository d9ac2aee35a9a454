#include "fit/planner.hpp"

#include <rapidcheck/gtest.h>

#include "base/units.hpp"
#include "fit/eviction.hpp"
#include "fit/graphs.hpp"
#include "fit/transfers.hpp"
#include "support/support.hpp"

namespace muster::testing {
using namespace fit;
using ::testing::HasSubstr;
using enum Action::Kind;

namespace {

// Eight layers of 10 bytes and 1 s: 81 bytes at the turn, and 24 s in all.
Problem eight_layers(uint64_t budget, double speed, bool repeatable = true) {
  return {training_chain(std::vector(8, Layer{10, 1, repeatable}), 1), {speed, speed}, budget};
}

uint64_t least_memory(const Graph& graph) { return std::min(Order::given(graph).floor, Order::thrifty(graph).floor); }

}  // namespace

TEST(Simulator, CountsScratchAndWaitsForTheLink) {
  Graph graph{.resident = 100};
  compute(graph, {}, 10, 1);
  compute(graph, {}, 20, 1);
  compute(graph, {0}, 1, 1);
  graph.operations[1].scratch = 5;
  graph.buffers[2].result = true;
  const Actions actions{{run, 0}, {swap_out, 0}, {drop, 0}, {run, 1}, {drop, 1}, {swap_in, 0}, {run, 2}, {drop, 0}};

  const Forecast forecast = must(simulate(graph, {5, 10, 0.5}, actions));

  EXPECT_EQ(forecast.peak, 125);
  EXPECT_EQ(forecast.seconds, 3 + 2.5 + 1.5);
  EXPECT_EQ(forecast.swapped_bytes, 10);
}

TEST(Simulator, RefusesActionsThatWouldNotComputeTheStep) {
  const Graph graph = training_chain({{10, 1, false}}, 1);
  const auto fault = [&](const Actions& actions) { return complaint(simulate(graph, {}, actions)); };
  EXPECT_EQ(fault({{run, 0}, {run, 1}, {drop, 0}}), "no error");
  EXPECT_THAT(fault({{run, 0}, {drop, 0}, {run, 1}}), HasSubstr("lacks buffer 0"));
  EXPECT_THAT(fault({{run, 0}, {drop, 0}, {run, 0}}), HasSubstr("runs twice"));
  EXPECT_THAT(fault({{run, 0}, {drop, 0}, {swap_in, 0}}), HasSubstr("cannot be swapped in"));
  EXPECT_THAT(fault({{run, 0}, {drop, 0}}), HasSubstr("never runs"));
  EXPECT_THAT(fault({{run, 0}, {run, 1}}), HasSubstr("ends in the wrong place"));
  EXPECT_THAT(fault({{run, 7}}), HasSubstr("no subject"));
}

TEST(Planner, LeavesAloneWhatFits) {
  const Problem problem = eight_layers(81, 1);
  const Plan plan = must(make_plan(problem));
  EXPECT_EQ(plan.actions, plain_actions(problem.graph, Order::given(problem.graph)));
  EXPECT_EQ(plan.after.peak, 81);
}

TEST(Planner, HidesSwapsBehindComputeOnAFastLink) {
  const Plan plan = must(make_plan(eight_layers(41, 10)));
  EXPECT_EQ(plan.after.swapped, 4);
  EXPECT_EQ(plan.after.seconds, 24);
}

TEST(Planner, RecomputesOnASlowLink) {
  const Plan plan = must(make_plan(eight_layers(52, 0.01)));
  EXPECT_EQ(plan.after.swapped, 0);
  EXPECT_EQ(plan.after.seconds, 24 + 3);
}

TEST(Planner, RecomputesWhereAHiddenSwapWouldSlowComputingMore) {
  Problem problem = eight_layers(72, 10);
  EXPECT_EQ(must(make_plan(problem)).after.recomputed, 0);
  problem.link.burden = 0.75;
  EXPECT_EQ(must(make_plan(problem)).after.swapped, 0);
}

TEST(Planner, NeverRepeatsWhatIsRandom) {
  const Plan plan = must(make_plan(eight_layers(52, 0.01, false)));
  EXPECT_EQ(plan.after.recomputed, 0);
  EXPECT_EQ(plan.after.swapped, 3);
}

TEST(Planner, ReordersWhereThatIsEnough) {
  Graph graph;
  for (int count = 0; count < 3; ++count) compute(graph, {}, 100, 1);
  for (Id large = 0; large < 3; ++large) graph.buffers[compute(graph, {large}, 1, 1)].result = true;
  const Plan plan = must(make_plan({graph, {}, 103}));
  EXPECT_EQ(plan.before.peak, 301);
  EXPECT_EQ(plan.after.seconds, 6);
}

TEST(Planner, NamesTheSmallestBudgetAndWhatSetsIt) {
  Problem problem{training_chain({{mebibyte, 1}, {40 * mebibyte, 1}, {mebibyte, 1}}, mebibyte), {}, 52 * mebibyte, 5};
  problem.graph.resident = 8 * mebibyte;
  EXPECT_EQ(complaint(make_plan(problem)),
            "the step cannot fit in 52M: `op4` needs 42M at once, beside 8M of weights, state and inputs | "
            "The smallest budget that works is --fit 53M. For less, use a smaller batch.");
  problem.budget = 53 * mebibyte;
  EXPECT_EQ(must(make_plan(problem)).after.peak, 50 * mebibyte);
}

TEST(Planner, RefusesAMalformedGraph) {
  const auto fault = [](const auto& spoil) {
    Problem problem = eight_layers(100, 1);
    spoil(problem.graph);
    return complaint(make_plan(problem));
  };
  EXPECT_THAT(fault([](Graph& graph) { graph.operations[0].inputs = {3}; }), HasSubstr("not yet made"));
  EXPECT_THAT(fault([](Graph& graph) { graph.operations[1].inputs = {0, 0}; }), HasSubstr("twice"));
  EXPECT_THAT(fault([](Graph& graph) { graph.operations[1].outputs = {0}; }), HasSubstr("made already"));
  EXPECT_THAT(fault([](Graph& graph) { graph.operations[1].after = {1}; }), HasSubstr("a later one"));
  EXPECT_THAT(fault([](Graph& graph) { graph.operations[1].seconds = -1; }), HasSubstr("impossible cost"));
  EXPECT_THAT(fault([](Graph& graph) { graph.buffers.emplace_back(); }), HasSubstr("no operation makes"));
  EXPECT_THAT(fault([](Graph& graph) { graph.buffers[0].size = -1; }), HasSubstr("more than 1024T"));
}

TEST(Planner, RepeatsLittleOfALongChain) {
  const Plan plan = must(make_plan({training_chain(std::vector(1000, Layer{10, 1}), 10), {0.01, 0.01}, 1000}));
  EXPECT_EQ(plan.after.swapped, 0);
  EXPECT_LE(plan.after.recomputed, 1000);
}

RC_GTEST_PROP(PlannerProperty, EveryBudgetFromTheFloorUpIsMet, (uint32_t seed)) {
  std::mt19937 random(seed);
  Problem problem{random_graph(random, random() % 60), {1.0 + random() % 40, 1.0 + random() % 40, 0.1}};
  const uint64_t floor = least_memory(problem.graph);
  for (const uint64_t budget : {floor, floor + random() % 300}) {
    problem.budget = budget;
    const Actions actions = must(make_plan(problem)).actions;
    RC_ASSERT(must(simulate(problem.graph, problem.link, actions)).peak <= budget);
  }
  problem.budget = floor - 1;
  if (floor > 0) RC_ASSERT(complaint(make_plan(problem)).contains("smallest budget"));
}

RC_GTEST_PROP(PlannerProperty, EveryPolicyKeepsItsLimitBeforeAndAfterOverlapping, (uint32_t seed)) {
  std::mt19937 random(seed);
  const Graph graph = random_graph(random, random() % 120);
  const Link link{1.0 + random() % 20, 1.0 + random() % 20};
  const Order order = seed % 2 == 0 ? Order::given(graph) : Order::thrifty(graph);
  const Policy policy{order.floor + random() % 400, static_cast<double>(random() % 30) / 10, random() % 3 * 200};
  const auto actions = evict(graph, link, order, policy);
  RC_ASSERT(actions.has_value() || policy.segment > 0U);
  if (!actions) return;
  RC_ASSERT(must(simulate(graph, link, *actions)).peak <= policy.limit);
  RC_ASSERT(must(simulate(graph, link, overlap_transfers(graph, *actions, policy.limit))).peak <= policy.limit);
}

}  // namespace muster::testing
