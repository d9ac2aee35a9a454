#include "bundle/upload.hpp"

#include <boost/unordered/unordered_flat_map.hpp>
#include <numeric>
#include <ranges>
#include <set>
#include <unordered_map>

#include "base/parallel.hpp"
#include "bundle/manifest.hpp"
#include "bundle/pack.hpp"
#include "bundle/pack_catalog.hpp"
#include "bundle/pack_sender.hpp"
#include "bundle/scan.hpp"

namespace muster {
namespace {

// Says which pack holds each chunk, and plans new packs for the chunks that none does. Packs are numbered, the
// store's first.
class ChunkPlacer {
 public:
  ChunkPlacer(const PackCatalog& catalog, std::vector<PackPlan>& plans) : stored_(catalog.packs()), plans_(plans) {
    for (const auto& [number, pack] : std::views::enumerate(stored_)) {
      for (int chunk = 0; chunk < pack.index().sizes_size(); ++chunk) {
        packs_.emplace(chunk_id(pack.index().chunks(), chunk), number);
      }
    }
  }

  // The pack of each of the tree's chunks in turn.
  std::vector<uint32_t> place(const ScannedTree& scanned) {
    std::vector<uint32_t> numbers;
    for (const auto& [item, entry] : std::views::zip(scanned.items, scanned.tree.entries())) {
      for (size_t chunk = 0; chunk < chunk_count(entry.size()); ++chunk) {
        const auto [found, is_new] = packs_.try_emplace(chunk_id(entry.chunks(), chunk));
        if (is_new) found->second = add(found->first, chunk_length(entry.size(), chunk), {&item, chunk * chunk_size});
        numbers.push_back(found->second);
      }
    }
    return numbers;
  }

  const stored::KnownPacks::Pack& pack(uint32_t number) const {
    return std::cmp_less(number, stored_.size()) ? stored_[static_cast<int>(number)]
                                                 : plans_[number - stored_.size()].pack;
  }

 private:
  uint32_t add(ChunkId id, size_t size, PackPlan::Source source) {
    if (plans_.empty() || plans_.back().bytes + size > pack_bytes_limit ||
        plans_.back().sources.size() == pack_chunks_limit) {
      plans_.emplace_back();
    }
    PackPlan& plan = plans_.back();
    plan.pack.mutable_index()->mutable_chunks()->append(id);
    plan.pack.mutable_index()->add_sizes(size);
    plan.sources.push_back(source);
    plan.bytes += size;
    return stored_.size() + plans_.size() - 1;
  }

  const google::protobuf::RepeatedPtrField<stored::KnownPacks::Pack>& stored_;
  std::vector<PackPlan>& plans_;
  boost::unordered_flat_map<ChunkId, uint32_t, std::hash<ChunkId>> packs_;
};

// Packs are listed in the order of their first use, so the manifest is the same before and after they are sent.
stored::Manifest make_manifest(const stored::Tree& tree, const std::vector<uint32_t>& chunk_packs,
                               const ChunkPlacer& placer) {
  stored::Manifest manifest;
  manifest.set_tree(tree.SerializeAsString());
  std::unordered_map<uint32_t, uint32_t> places;
  for (const uint32_t number : chunk_packs) {
    const auto [found, is_new] = places.try_emplace(number, manifest.packs_size());
    manifest.add_chunk_packs(found->second);
    if (!is_new) continue;
    const auto& pack = placer.pack(number);
    auto& listed = *manifest.add_packs();
    listed.set_name(pack.name());
    listed.set_bytes(std::reduce(pack.index().sizes().begin(), pack.index().sizes().end(), uint64_t{0}));
  }
  return manifest;
}

BundleRef summarize(const stored::Tree& tree) {
  BundleRef bundle;
  for (const auto& entry : tree.entries()) {
    if (entry.kind() != stored::Entry::FOLDER) bundle.set_files(bundle.files() + 1);
    bundle.set_bytes(bundle.bytes() + entry.size());
  }
  return bundle;
}

}  // namespace

struct Upload::State {
  Store& store;
  Options options;
  PackCatalog catalog;
  int64_t started_ns = std::chrono::nanoseconds(unix_time()).count();
  std::vector<Store::Entry> stored_manifests;
  std::vector<ScannedTree> trees;
  std::vector<PackPlan> plans;
  std::vector<BundleRef> bundles;
  std::set<std::string> blobs;

  std::string manifests_folder() const { return options.area + "/manifests"; }

  // Hashes the files while the store answers.
  Result<> survey(std::vector<Listing>& listings) {
    const std::array<std::function<Result<>()>, 3> parts = {
        [&]() -> Result<> {
          for (Listing& listing : listings) {
            trees.push_back(TRY(scan_listing(std::move(listing), options.cache, started_ns, options.stop)));
          }
          return {};
        },
        [&] { return catalog.load(); },
        [&]() -> Result<> {
          stored_manifests = TRY(store.list(manifests_folder()));
          return {};
        }};
    return parallel_for(parts.size(), parts.size(), [&](size_t part, unsigned) { return parts[part](); });
  }

  Result<> add_bundle(const stored::Tree& tree, const stored::Manifest& manifest) {
    const std::string encoded = encode_manifest(manifest);
    const std::string name = to_hex(bytes_of(sha256(encoded)));
    BundleRef& bundle = bundles.emplace_back(summarize(tree));
    bundle.set_tree(tree_hash(manifest));
    bundle.set_manifest(manifests_folder() + "/" + name);
    blobs.insert(bundle.manifest());
    for (const auto& pack : manifest.packs()) blobs.insert(pack.name());

    const auto is_it = [&](const Store::Entry& blob) { return blob.name == name && blob.size == encoded.size(); };
    return std::ranges::any_of(stored_manifests, is_it) ? Result<>() : store.put(bundle.manifest(), encoded);
  }
};

Upload::Upload(std::unique_ptr<State> state) : state_(std::move(state)) {}
Upload::Upload(Upload&&) noexcept = default;
Upload::~Upload() = default;

Result<Upload> Upload::plan(std::vector<Listing> listings, Store& store, const Options& options) {
  auto state = std::make_unique<State>(store, options, PackCatalog(store, options.area, options.cache));
  TRY(state->survey(listings));

  ChunkPlacer placer(state->catalog, state->plans);
  std::vector<std::vector<uint32_t>> chunk_packs;
  chunk_packs.reserve(state->trees.size());
  for (const ScannedTree& scanned : state->trees) chunk_packs.push_back(placer.place(scanned));
  for (PackPlan& plan : state->plans) plan.pack.set_name(pack_name(options.area, plan.pack.index()));

  for (const auto& [scanned, packs] : std::views::zip(state->trees, chunk_packs)) {
    TRY(check_stop(options.stop));
    TRY(state->add_bundle(scanned.tree, make_manifest(scanned.tree, packs, placer)));
  }
  return Upload(std::move(state));
}

const std::vector<BundleRef>& Upload::bundles() const { return state_->bundles; }

std::vector<std::string> Upload::blobs() const { return {state_->blobs.begin(), state_->blobs.end()}; }

std::vector<std::string> Upload::missing_packs() const {
  std::vector<std::string> names;
  names.reserve(state_->plans.size());
  for (const PackPlan& plan : state_->plans) names.push_back(plan.pack.name());
  return names;
}

uint64_t Upload::missing_bytes() const {
  uint64_t bytes = 0;
  for (const PackPlan& plan : state_->plans) bytes += plan.bytes;
  return bytes;
}

Result<> Upload::send(const std::function<void(const std::string& pack, Progress)>& landed) {
  Progress progress{.total = missing_bytes()};
  auto sent = send_packs(state_->plans, state_->store, state_->started_ns, state_->options.stop, [&](const auto& plan) {
    state_->catalog.add(plan.pack);
    progress.done += plan.bytes;
    if (landed) landed(plan.pack.name(), progress);
  });
  if (progress.done > 0) state_->catalog.save();
  return sent;
}

}  // namespace muster
