#include "bundle/pack_catalog.hpp"

#include <unordered_map>

#include "base/parallel.hpp"
#include "base/stored_format.hpp"
#include "bundle/pack.hpp"

namespace muster {
namespace {

constexpr StoredFormat catalog_format{"pack-catalog", 1};

// These reads are small, so their time is all round trips.
constexpr unsigned reads_at_once = 8;

}  // namespace

PackCatalog::PackCatalog(Store& store, std::string area, const Path& cache) : store_(&store), area_(std::move(area)) {
  if (!cache.empty()) file_ = cache / "packs" / to_hex(bytes_of(sha256(store.location() + "\n" + area_)).substr(0, 16));
}

stored::KnownPacks PackCatalog::remembered() const {
  if (file_.empty()) return {};
  return catalog_format.decode<stored::KnownPacks>(read_file(file_).value_or(""), file_.native()).value_or({});
}

// A pack that is damaged, cut short or gone is left without an index, so that its chunks are sent again.
Result<> PackCatalog::read_index(stored::KnownPacks::Pack& pack) const {
  auto front = store_->get(pack.name(), Store::Range{0, std::min<uint64_t>(pack_head_limit, pack.stored_size())});
  if (is_absent(front)) return {};
  auto head = decode_pack_head(TRY(front), pack.name(), *store_);
  if (head && head->offsets.back() == pack.stored_size()) *pack.mutable_index() = std::move(head->index);
  return {};
}

Result<> PackCatalog::load() {
  stored::KnownPacks before = remembered();
  std::unordered_map<std::string_view, stored::KnownPacks::Pack*> by_name;
  for (auto& pack : *before.mutable_packs()) by_name.emplace(pack.name(), &pack);

  std::vector<stored::KnownPacks::Pack*> unread;
  for (const auto& blob : TRY(store_->list(packs_folder(area_)))) {
    if (blob.is_folder || blob.size == 0 || blob.name.starts_with('.')) continue;
    auto& pack = *known_.add_packs();
    pack.set_name(packs_folder(area_) + "/" + blob.name);
    pack.set_stored_size(blob.size);
    const auto found = by_name.find(pack.name());
    if (found != by_name.end() && found->second->stored_size() == blob.size && found->second->has_index()) {
      pack.mutable_index()->Swap(found->second->mutable_index());
    } else {
      unread.push_back(&pack);
    }
  }
  TRY(parallel_for(unread.size(), reads_at_once, [&](size_t index, unsigned) { return read_index(*unread[index]); }));
  if (!unread.empty()) save();
  return {};
}

void PackCatalog::save() const {
  if (!file_.empty()) std::ignore = publish_file(file_, catalog_format.encode(known_));
}

}  // namespace muster
