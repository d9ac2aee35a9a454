#include "fit/pool.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <random>
#include <set>

#include "base/units.hpp"

namespace muster::fit {
namespace {

// A hole is given out whole unless it is twice the size asked for, or this much would be wasted.
constexpr uint64_t most_waste = 128 * mebibyte;
constexpr uint32_t replays = 16;

struct Block {
  uint64_t start = 0;
  uint64_t size = 0;
};

class Pool {
 public:
  Block take(uint64_t size) {
    if (size == 0) return {};
    Block block{top_, size};
    if (const auto best = by_size_.lower_bound({size, 0}); best == by_size_.end()) {
      top_ += size;
    } else {
      block = {best->second, best->first};
      close(block);
      if (const uint64_t spare = block.size - size; spare >= std::min(size, most_waste)) {
        open({block.start + size, spare});
        block.size = size;
      }
    }
    given_ += block.size;
    use_ = {std::max(use_.peak, given_), std::max(use_.extent, top_)};
    return block;
  }

  void give_back(Block block) {
    if (block.size == 0) return;
    given_ -= block.size;
    if (const auto above = by_start_.find(block.start + block.size); above != by_start_.end()) {
      block.size += above->second;
      close({above->first, above->second});
    }
    if (const auto next = by_start_.lower_bound(block.start); next != by_start_.begin()) {
      if (const Block hole{std::prev(next)->first, std::prev(next)->second}; hole.start + hole.size == block.start) {
        close(hole);
        block = {hole.start, hole.size + block.size};
      }
    }
    if (block.start + block.size == top_) {
      top_ = block.start;
    } else {
      open(block);
    }
  }

  PoolUse use() const { return use_; }

 private:
  void open(Block hole) {
    by_start_.emplace(hole.start, hole.size);
    by_size_.emplace(hole.size, hole.start);
  }

  void close(Block hole) {
    by_start_.erase(hole.start);
    by_size_.erase({hole.size, hole.start});
  }

  std::map<uint64_t, uint64_t> by_start_;  // Both hold the holes below the top.
  std::set<std::pair<uint64_t, uint64_t>> by_size_;
  uint64_t top_ = 0;
  uint64_t given_ = 0;
  PoolUse use_;
};

// An input of this size that is dropped as soon as the run at `index` is over.
std::optional<Id> dying_input(const Graph& graph, const Actions& actions, size_t index, uint64_t size) {
  const std::vector<Id>& inputs = graph.operations[actions[index].subject].inputs;
  for (++index; index < actions.size() && actions[index].kind == Action::Kind::drop; ++index) {
    const Id id = actions[index].subject;
    if (graph.buffers[id].size == size && std::ranges::contains(inputs, id)) return id;
  }
  return std::nullopt;
}

}  // namespace

PoolUse replay_in_pool(const Graph& graph, const Actions& actions, uint32_t seed) {
  std::mt19937 random(seed);
  Pool pool;
  pool.take(graph.resident);
  std::vector<Block> blocks(graph.buffers.size());  // Empty while the buffer is away.
  for (size_t index = 0; index < actions.size(); ++index) {
    const auto [kind, subject] = actions[index];
    if (kind == Action::Kind::swap_in) blocks[subject] = pool.take(graph.buffers[subject].size);
    if (kind == Action::Kind::drop) pool.give_back(std::exchange(blocks[subject], {}));
    if (kind != Action::Kind::run) continue;
    const Operation& operation = graph.operations[subject];
    const bool overwrites = seed != 0 && operation.outputs.size() == 1 && operation.scratch == 0 && random() % 4 != 0;
    std::vector<Block> passing;
    for (const Id output : operation.outputs) {
      const uint64_t size = graph.buffers[output].size;
      const auto input = overwrites ? dying_input(graph, actions, index, size) : std::nullopt;
      const Block block = input ? std::exchange(blocks[*input], {}) : pool.take(size);
      (blocks[output].size > 0 ? passing.emplace_back() : blocks[output]) = block;
    }
    passing.push_back(pool.take(operation.scratch));
    for (const Block block : passing) pool.give_back(block);
  }
  return pool.use();
}

PoolUse use_of_pool(const Graph& graph, const Actions& actions) {
  std::array<PoolUse, replays> uses;
  for (uint32_t seed = 0; seed < replays; ++seed) uses[seed] = replay_in_pool(graph, actions, seed);
  std::ranges::sort(uses, {}, &PoolUse::peak);
  return {uses[replays / 2].peak, std::ranges::max(uses, {}, &PoolUse::extent).extent};
}

}  // namespace muster::fit
