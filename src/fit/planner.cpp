#include "fit/planner.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "fit/eviction.hpp"
#include "fit/gates.hpp"
#include "fit/pool.hpp"
#include "fit/transfers.hpp"

namespace muster::fit {
namespace {

// No one policy suits every link and graph, so the simulator chooses among a few.
std::vector<Policy> policies(const Graph& graph, const Order& order, uint64_t limit) {
  std::vector<Policy> all;
  // The second leaves room to fetch ahead.
  for (const uint64_t reserve : {uint64_t{0}, (limit - order.floor) / 3}) {
    all.push_back({limit - reserve, 1, 0});
    for (const double link_price : {0.02, 0.15, 0.5, 1.5}) {
      for (const uint64_t parts : {1, 2, 6}) {
        all.push_back({limit - reserve, link_price, (limit - graph.resident) / parts + 1});
      }
    }
  }
  return all;
}

// `room` is no less than the floor of one of the orders.
Result<Actions> fastest_within(const Problem& problem, const std::vector<Order>& orders, uint64_t room) {
  const Graph& graph = problem.graph;
  Actions best;
  std::pair<double, uint64_t> least;  // Seconds, then bytes swapped.
  for (const Order& order : orders) {
    if (order.floor > room) continue;
    for (const Policy& policy : policies(graph, order, room)) {
      const auto evicting = evict(graph, problem.link, order, policy);
      if (!evicting) continue;
      Actions actions = overlap_transfers(graph, *evicting, room);
      const Forecast forecast = TRY(simulate(graph, problem.link, actions));
      if (const std::pair cost(forecast.seconds, forecast.swapped_bytes); best.empty() || cost < least) {
        best = std::move(actions);
        least = cost;
      }
    }
  }
  return best;
}

PoolUse memory_for(const Problem& problem, const Actions& actions, const Forecast& forecast) {
  return problem.pooled ? use_of_pool(problem.graph, actions) : PoolUse{forecast.peak, forecast.peak};
}

Failure refuse_budget(const Problem& problem, const Order& order, uint64_t needed) {
  // What a pool holds before the step differs a little from run to run, and the budget named must serve the next.
  const uint64_t asked = needed + (problem.pooled ? mebibyte : 0);
  const uint64_t unit = asked < 16 * mebibyte ? kibibyte : mebibyte;
  Problem enough{.budget = asked / (100 - problem.headroom_percent) * 100 / unit * unit,
                 .headroom_percent = problem.headroom_percent};
  while (enough.limit() < asked) enough.budget += unit;
  const std::string smallest = fmt("{}{}", enough.budget / unit, unit == kibibyte ? "K" : "M");
  const Graph& graph = problem.graph;
  const std::string cause =
      order.largest_operation ? fmt("`{}` needs", graph.operations[*order.largest_operation].name) : "its results need";
  const std::string holes = needed > order.floor
                                ? fmt(", and {} lost between the allocator's blocks", format_size(needed - order.floor))
                                : "";
  return fail(fmt("the step cannot fit in {}: {} {} at once, beside {} of weights, state and inputs{}",
                  format_size(problem.budget), cause, format_size(order.floor - graph.resident),
                  format_size(graph.resident), holes),
              fmt("The smallest budget that works is --fit {}. For less, use a smaller batch.", smallest));
}

}  // namespace

Result<Plan> check_plan(const Problem& problem, Actions actions) {
  const Graph& graph = problem.graph;
  Forecast after = TRY(simulate(graph, problem.link, actions));
  const PoolUse use = memory_for(problem, actions, after);
  if (use.extent > problem.limit()) return fail(fmt("the plan needs {}", format_size(use.extent)));
  const Actions plain = plain_actions(graph, Order::given(graph));
  Forecast before = TRY(simulate(graph, problem.link, plain));
  const uint64_t peak_before = memory_for(problem, plain, before).peak;
  // A step that evicts is at its peak for long, and keeps to that. Any other may use what is spare.
  const uint64_t spare = after.swapped + after.recomputed > 0 ? 0 : problem.limit() - use.extent;
  std::vector<Id> gates = find_gates(after, after.peak + spare);
  return Plan{std::move(actions), std::move(before), std::move(after), peak_before, use.peak, std::move(gates)};
}

Result<Plan> make_plan(const Problem& problem) {
  const Graph& graph = problem.graph;
  TRY(check_graph(graph));
  std::vector orders{Order::given(graph), Order::thrifty(graph)};
  if (orders.front().operations == orders.back().operations) orders.pop_back();
  for (const Order& order : orders) {
    if (auto plan = check_plan(problem, plain_actions(graph, order))) return plan;
  }

  const Order& leanest = *std::ranges::min_element(orders, {}, &Order::floor);
  const uint64_t limit = problem.limit();
  const uint64_t spare = limit - std::min(limit, leanest.floor);
  // What the holes take is known only once there is a plan, so each round leaves more for them.
  uint64_t holes = 0;
  for (uint64_t least_step = limit / 64 + 1;; least_step *= 2) {
    const uint64_t room = leanest.floor + spare - std::min(spare, holes);
    Actions actions = TRY(fastest_within(problem, orders, room));
    const uint64_t needed = memory_for(problem, actions, TRY(simulate(graph, problem.link, actions))).extent;
    if (needed <= limit) return check_plan(problem, std::move(actions));
    if (room == leanest.floor) return refuse_budget(problem, leanest, needed);
    holes += std::max(least_step, needed - limit);
  }
}

}  // namespace muster::fit
