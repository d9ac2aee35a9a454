#include "bundle/node_cache.hpp"

#include <sys/statvfs.h>
#include <unistd.h>

#include "bundle/chunk.hpp"
#include "bundle/disk_entry.hpp"
#include "bundle/eviction.hpp"
#include "bundle/tree_builder.hpp"

namespace muster {
namespace {

Failure unfit(const Path& folder, std::string_view reason, std::string_view wanted) {
  return fail(fmt("the node cache {} {}", folder.native(), reason),
              fmt("Set `node-cache` in muster.toml to a folder on the nodes {}.", wanted));
}

// Tasks run the programs in the cache, so nobody else may be able to put any there. Returns its real path.
Result<Path> check_folder(const Path& folder) {
  std::error_code error;
  Path real = std::filesystem::canonical(folder, error);
  if (error) return fail_errno("open", folder.native(), error.value());
  const auto named = status_of((folder / "").parent_path());
  const auto status = status_of(real);
  struct statvfs disk{};
  if (!named || !status || ::statvfs(real.c_str(), &disk) != 0) return fail_errno("open", folder.native());

  const bool foreign_link = named->st_uid != ::geteuid() && named->st_uid != 0;
  if (foreign_link || status->st_uid != ::geteuid())
    return unfit(folder, "belongs to another user", "that is your own");
  if ((status->st_mode & 0022) != 0) {
    return unfit(folder, "can be written by other users", "that only you can write, or run `chmod go-w` on this one");
  }
  if ((disk.f_flag & ST_NOEXEC) != 0) {
    return unfit(folder, "is on a disk that is mounted noexec", "whose disk allows programs");
  }
  return real;
}

uint64_t bytes_in(const Manifest& manifest) {
  uint64_t bytes = 0;
  for (size_t place = 0; place < manifest.size(); ++place) bytes += manifest[place].size();
  return bytes;
}

// One call of `obtain`, which holds the slot's lock.
struct Request {
  const Path& cache;
  const CacheSlot& slot;
  const BundleRef& bundle;
  const Supply& supply;
  uint64_t unshared_bytes = 0;  // What the cache would hold if its trees shared nothing.

  Result<RecordedTree> from_store() const { return RecordedTree{TRY(Manifest::load(bundle, *supply.store))}; }

  // Links come first, because they save the files of the trees that may have to make room.
  Result<> borrow_and_make_room(TreeBuilder& builder) {
    unshared_bytes = bytes_in(builder.manifest());
    for (const CacheSlot& other : TRY(CacheSlot::all(cache))) {
      TRY(check_stop(supply.stop));
      const auto tree = other == slot ? std::nullopt : RecordedTree::read(other.folder());
      if (!tree) continue;
      unshared_bytes += bytes_in(tree->manifest);
      builder.borrow_from(*tree, other.folder());
    }
    const auto needs = builder.needs();
    return make_room(cache, needs.bytes, needs.files);
  }

  Result<> build() {
    TreeBuilder builder(TRY(from_store()), slot.draft(), files_in(slot.folder()));
    TRY(builder.start_empty());
    TRY(borrow_and_make_room(builder));
    TRY(builder.finish(builder.manifest(), supply));
    return slot.publish_draft();
  }

  // Repairs in place, because other jobs may be running in the tree. Returns whether it was whole.
  Result<bool> check_and_repair() {
    auto tree = RecordedTree::read(slot.folder());
    if (!tree || tree_hash(tree->manifest.message()) != bundle.tree()) tree = TRY(from_store());
    TreeBuilder builder(*std::move(tree), slot.folder(), files_in(slot.folder()));
    if (TRY(builder.check())) return true;
    TRY(borrow_and_make_room(builder));
    // The record's packs may be gone from the store, and this job's are not.
    TRY(builder.lacks_contents() ? builder.finish(TRY(from_store()).manifest, supply)
                                 : builder.finish(builder.manifest(), supply));
    return false;
  }
};

}  // namespace

Path NodeCache::default_folder() { return fmt("/var/tmp/muster-{}", ::geteuid()); }

Result<NodeCache> NodeCache::open(const Path& folder, uint64_t bytes_limit) {
  if (auto made = make_folders(folder); !made) {
    return unfit(folder, "is not usable: " + made.error().message, "that you can write");
  }
  return NodeCache(TRY(check_folder(folder)), bytes_limit);
}

Result<CachedTree> NodeCache::obtain(const BundleRef& bundle, const Supply& supply) const {
  const CacheSlot slot = CacheSlot::of_tree(folder_, bundle.tree());
  const Fd lock = TRY(slot.lock(supply.stop));
  Request request{folder_, slot, bundle, supply};
  CachedTree tree{.root = files_in(slot.folder())};
  if (is_folder(slot.folder())) {
    tree.reused = TRY(request.check_and_repair());
  } else if (auto built = request.build(); !built) {
    std::ignore = remove_tree(slot.draft());
    return Failure(built.error());
  }
  tree.lock = TRY(slot.use());
  if (tree.reused) return tree;

  // The job has its tree, so a failure to tidy is not the job's failure. Measuring walks every tree.
  tree.tidying = std::jthread([cache = *this, may_be_over = request.unshared_bytes > bytes_limit_] {
    std::ignore = trim_to_count(cache.folder_, trees_limit);
    if (may_be_over) std::ignore = trim_to_bytes(cache.folder_, cache.bytes_limit_);
    std::ignore = trim_bytecode(cache.folder_);
  });
  return tree;
}

Result<CacheUsage> NodeCache::usage() const { return measure_cache(folder_); }

Result<> NodeCache::trim(uint64_t bytes) const {
  TRY(trim_to_count(folder_, trees_limit));
  TRY(trim_to_bytes(folder_, bytes));
  return trim_bytecode(folder_);
}

}  // namespace muster
