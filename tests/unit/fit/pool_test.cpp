#include "fit/pool.hpp"

#include <rapidcheck/gtest.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "fit/graphs.hpp"
#include "fit/order.hpp"
#include "support/support.hpp"

namespace muster::testing {
using namespace fit;
using enum Action::Kind;

namespace {

// Makes the first three, frees the first two, and then makes the last.
PoolUse after_a_hole(uint64_t first, uint64_t second, uint64_t last) {
  Graph graph;
  for (const uint64_t size : {first, second, uint64_t{1}, last}) compute(graph, {}, size, 1);
  return replay_in_pool(graph, {{run, 0}, {run, 1}, {run, 2}, {drop, 0}, {drop, 1}, {run, 3}, {swap_in, 0}});
}

}  // namespace

TEST(Pool, JoinsHolesAndSplitsOnlyOneOfTwiceTheSize) {
  EXPECT_EQ(after_a_hole(10, 30, 20).extent, 41);
  EXPECT_EQ(after_a_hole(10, 30, 20).peak, 41);
  EXPECT_EQ(after_a_hole(10, 30, 21).peak, 51);
}

TEST(Pool, SplitsALargeHoleThatWouldWasteMuch) {
  EXPECT_EQ(after_a_hole(mebibyte, 999 * mebibyte, 800 * mebibyte).extent, 1000 * mebibyte + 1);
}

TEST(Pool, GrowsPastAHoleThatIsTooSmall) {
  EXPECT_EQ(after_a_hole(10, 30, 41).extent, 82);
  EXPECT_EQ(after_a_hole(10, 30, 41).peak, 52);
}

TEST(Pool, ExpectsSomeOutputsOverTheirInputsButLeavesRoomForNone) {
  Graph graph;
  compute(graph, {compute(graph, {}, 10, 1)}, 10, 1);
  const PoolUse use = use_of_pool(graph, plain_actions(graph, Order::given(graph)));
  EXPECT_EQ(use.peak, 10);
  EXPECT_EQ(use.extent, 20);
}

RC_GTEST_PROP(PoolProperty, HoldsWhatWasAskedForAndLessThanTwiceThat, (uint32_t seed)) {
  std::mt19937 random(seed);
  const Graph graph = random_graph(random, random() % 100);
  const Actions actions = plain_actions(graph, Order::given(graph));
  const uint64_t asked = must(simulate(graph, {}, actions)).peak;
  const PoolUse use = replay_in_pool(graph, actions);
  RC_ASSERT(asked <= use.peak && use.peak <= 2 * asked && use.peak <= use.extent);
}

RC_GTEST_PROP(PoolProperty, TheBudgetThatARefusalNamesIsMetWithItsHoles, (uint32_t seed)) {
  std::mt19937 random(seed);
  Problem problem{random_graph(random, 1 + random() % 60), {1e4, 1e4}, 0, 3, true};
  problem.graph.resident += kibibyte;
  for (Buffer& buffer : problem.graph.buffers) buffer.size *= kibibyte;
  const std::string refusal = complaint(make_plan(problem));
  const std::string named = split(refusal.substr(refusal.find("--fit ") + 6), 'K').front();
  problem.graph.resident += random() % mebibyte;
  for (const uint64_t more : {uint64_t{0}, uint64_t{random() % 300}}) {
    problem.budget = (parse_number<uint64_t>(named).value_or(0) + more) * kibibyte;
    RC_ASSERT(use_of_pool(problem.graph, must(make_plan(problem)).actions).extent <= problem.limit());
  }
}

}  // namespace muster::testing
