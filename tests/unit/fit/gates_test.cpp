#include "fit/gates.hpp"

#include <rapidcheck/gtest.h>

#include "fit/graphs.hpp"
#include "support/support.hpp"

namespace muster::testing {
using namespace fit;

TEST(Gates, BindOnlyWhereMemoryIsTight) {
  Graph graph;
  for (int count = 0; count < 3; ++count) compute(graph, {}, 10, 1);
  const auto gates = [&](uint64_t budget) { return must(make_plan({graph, {}, budget})).gates; };
  // Each operation is followed by the drop of its output.
  EXPECT_THAT(gates(10), ::testing::ElementsAre(0, 0, 2, 2, 4, 4));
  EXPECT_THAT(gates(20), ::testing::ElementsAre(0, 0, 0, 0, 2, 2));
  EXPECT_THAT(gates(30), ::testing::Each(0));
}

RC_GTEST_PROP(GatesProperty, KeepTheBudgetWhicheverActionIsSlow, (uint32_t seed)) {
  std::mt19937 random(seed);
  const Problem problem{random_graph(random, random() % 60), {5, 5}, 700 + random() % 600};
  const auto plan = make_plan(problem);
  RC_PRE(plan.has_value());
  const auto& demands = plan->after.demands;
  for (size_t slow = 0; slow < demands.size(); ++slow) {
    uint64_t held = demands[slow].held;
    for (size_t later = slow; later < demands.size(); ++later) {
      held += plan->gates[later] <= slow ? demands[later].takes : 0;
    }
    RC_ASSERT(plan->gates[slow] <= slow && held <= problem.budget);
  }
}

}  // namespace muster::testing
