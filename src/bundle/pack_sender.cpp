#include "bundle/pack_sender.hpp"

#include <cstring>
#include <mutex>

#include "base/parallel.hpp"
#include "bundle/pack.hpp"
#include "bundle/source_file.hpp"

namespace muster {
namespace {

// One pack is being compressed while the others are being put. This bounds the memory, on any number of cores.
constexpr unsigned packs_in_flight = 3;

// A write through a mapping moves a file's times only once for each flush, which comes every half minute. Once a file
// has been quiet for longer, its times prove it unchanged, which saves hashing a whole environment a second time.
constexpr int64_t quiet_ns = 60'000'000'000;

class PackMaker {
 public:
  explicit PackMaker(int64_t hashed_ns) : hashed_ns_(hashed_ns), workers_(chunk_threads()) {}

  // Returns the whole pack, which lies in `buffer`.
  Result<std::string_view> make(PackPlan& plan, std::span<char> buffer) {
    auto& index = *plan.pack.mutable_index();
    index.mutable_stored_sizes()->Resize(index.sizes_size(), 0);
    std::vector<char*> slots{buffer.data() + pack_head_limit};
    for (const uint32_t size : index.sizes()) slots.push_back(slots.back() + size);

    TRY(parallel_for(plan.sources.size(), workers_.size(), [&](size_t place, unsigned thread) -> Result<> {
      Worker& worker = workers_[thread];
      const std::span slot(slots[place], slots[place + 1]);
      const auto chunk =
          TRY(read_chunk(plan.sources[place], chunk_id(index.chunks(), place), worker.input.span().first(slot.size())));
      index.set_stored_sizes(static_cast<int>(place), worker.compressor.compress(chunk, slot));
      return {};
    }));

    char* end = slots.front();
    for (int place = 0; place < index.sizes_size(); ++place) {
      std::memmove(end, slots[place], index.stored_sizes(place));
      end += index.stored_sizes(place);
    }
    const std::string head = encode_pack_head(index);
    return std::string_view(std::ranges::copy_backward(head, slots.front()).out, end);
  }

 private:
  struct Worker {
    Buffer input{chunk_size};
    Compressor compressor;
  };

  Result<std::string_view> read_chunk(const PackPlan::Source& source, ChunkId id, std::span<char> buffer) const {
    const Item& item = *source.item;
    const auto file = TRY(SourceFile::open(item));
    const auto chunk = TRY(file.read(source.offset, buffer));
    const bool proven = item.stat.changed_ns < hashed_ns_ - quiet_ns && is_unchanged(item.stat, TRY(file.stat()));
    if (chunk.size() != buffer.size() || (!proven && !hashes_to(chunk, id))) return changed_while_read(item.source);
    return chunk;
  }

  int64_t hashed_ns_;
  std::vector<Worker> workers_;
};

}  // namespace

Result<> send_packs(std::span<PackPlan> plans, Store& store, int64_t hashed_ns, const std::stop_token& stop,
                    const std::function<void(const PackPlan&)>& landed) {
  std::vector<Buffer> buffers;
  while (buffers.size() < packs_in_flight) buffers.emplace_back(pack_head_limit + pack_bytes_limit);
  PackMaker maker(hashed_ns);
  std::mutex making;
  std::mutex reporting;
  size_t next = 0;
  return parallel_for(plans.size(), packs_in_flight, [&](size_t, unsigned thread) -> Result<> {
    std::unique_lock turn(making);
    TRY(check_stop(stop));
    PackPlan& plan = plans[next++];  // Taken in turn, since nodes wait for the packs in order.
    const auto pack = TRY(maker.make(plan, buffers[thread].span()));
    turn.unlock();

    TRY(store.put(plan.pack.name(), pack));
    plan.pack.set_stored_size(pack.size());
    const std::scoped_lock lock(reporting);
    landed(plan);
    return {};
  });
}

}  // namespace muster
