#include "bundle/tree_builder.hpp"

#include <unistd.h>

#include <map>
#include <ranges>
#include <unordered_map>

#include "base/parallel.hpp"
#include "base/stored_format.hpp"
#include "bundle/chunk.hpp"
#include "bundle/disk_entry.hpp"
#include "bundle/listing.hpp"

namespace muster {
namespace {

using stored::Entry;

constexpr StoredFormat record_format{"tree-record", 1};
constexpr uint64_t disk_block = 4 * kibibyte;

// Threads take runs of neighbours, so that they seldom wait for the same folder.
constexpr size_t run_length = 64;

// Files are not synced as they are written, so after a power cut one may have its size and time but not its contents.
// A tree is therefore read in full the first time that it is used after a boot.
const std::string& boot_id() {
  static const std::string id = read_file("/proc/sys/kernel/random/boot_id").value_or("unknown");
  return id;
}

mode_t read_only_mode(const Entry& entry) { return (entry.mode() & 0555) | 0400; }
bool is_derived(const Entry& entry) { return entry.kind() == Entry::LINK || entry.relocate(); }

// Finds the file with an entry's own contents: in the tree, or beside it if the tree has a relocated copy.
class ContentPaths {
 public:
  explicit ContentPaths(const Path& folder) : files_(files_in(folder) / ""), originals_(originals_in(folder) / "") {}

  std::string of(const Manifest& manifest, size_t place) const {
    return manifest[place].relocate() ? originals_ + std::to_string(place) : files_ + manifest[place].path();
  }

 private:
  std::string files_;
  std::string originals_;
};

// The change time says nothing here, because each new hard link moves it.
bool looks_like(const Entry& entry, uint64_t size, const std::optional<struct stat>& status) {
  if (!status || !S_ISREG(status->st_mode)) return false;
  const FileStat found = file_stat_of(*status);
  // Some disks keep whole seconds only.
  const int64_t lost_ns = entry.modified_ns() - found.modified_ns;
  const bool same_time = lost_ns == 0 || (status->st_mtim.tv_nsec == 0 && lost_ns > 0 && lost_ns < 1'000'000'000);
  return found.size == size && found.mode == read_only_mode(entry) && same_time;
}

bool is_whole(const Entry& entry, const std::string& path, const stored::TreeRecord& record, NearbyStatus& status) {
  return looks_like(entry, entry.size(), status.of(path)) &&
         (record.boot() == boot_id() || has_contents_of(entry, path));
}

// Python replaces stale bytecode, such as that of a relocated module, with a writable file. Putting ours back would
// cost each job a fetch and a compilation.
bool is_rewritten_bytecode(const Entry& entry, const std::string& path) {
  if (!entry.path().ends_with(".pyc") || !parent_of(entry.path()).ends_with("__pycache__")) return false;
  const auto status = status_of(path);
  return status && S_ISREG(status->st_mode) && (status->st_mode & 0600) == 0600;
}

Result<> for_each_place(const std::vector<size_t>& places, const std::function<Result<>(size_t, NearbyStatus&)>& work) {
  const auto runs = places | std::views::chunk(run_length);
  return parallel_for(runs.size(), chunk_threads(), [&](size_t run, unsigned) -> Result<> {
    NearbyStatus status;
    for (const size_t place : runs[run]) TRY(work(place, status));
    return {};
  });
}

// `places` are in rising order, and so is the result.
std::vector<size_t> those_failing(std::vector<size_t> places,
                                  const std::function<bool(size_t, NearbyStatus&)>& passes) {
  std::vector<uint8_t> passed(places.empty() ? 0 : places.back() + 1);
  std::ignore = for_each_place(places, [&](size_t place, NearbyStatus& status) {
    passed[place] = passes(place, status) ? 1 : 0;
    return Result<>();
  });
  std::erase_if(places, [&](size_t place) { return passed[place] != 0; });
  return places;
}

struct SameFile {
  size_t operator()(const Entry* entry) const {
    return std::hash<std::string_view>()(chunk_id(entry->chunks(), 0)) ^ entry->modified_ns();
  }
  bool operator()(const Entry* one, const Entry* other) const {
    return one->chunks() == other->chunks() && one->modified_ns() == other->modified_ns() &&
           read_only_mode(*one) == read_only_mode(*other);
  }
};

}  // namespace

std::optional<RecordedTree> RecordedTree::read(const Path& folder) {
  auto record = record_format.decode<stored::TreeRecord>(read_file(record_in(folder)).value_or(""), "the record");
  if (!record) return std::nullopt;
  auto manifest = Manifest::check(std::move(*record->mutable_manifest()));
  if (!manifest) return std::nullopt;
  return RecordedTree{*std::move(manifest), *std::move(record)};
}

TreeBuilder::TreeBuilder(RecordedTree tree, Path folder, const Path& root)
    : manifest_(std::move(tree.manifest)),
      record_(std::move(tree.record)),
      folder_(std::move(folder)),
      files_(files_in(folder_) / ""),
      relocation_{Prefixes(manifest_.prefixes()), root} {
  for (size_t place = 0; place < manifest_.size(); ++place) {
    if (manifest_[place].kind() == Entry::FILE) missing_files_.push_back(place);
    if (manifest_[place].kind() != Entry::FOLDER && is_derived(manifest_[place])) missing_derived_.push_back(place);
  }
}

Result<> TreeBuilder::make_parts() const {
  TRY(make_folders(files_in(folder_)));
  return make_folders(originals_in(folder_));
}

Result<> TreeBuilder::start_empty() {
  TRY(remove_tree(folder_));
  TRY(make_parts());
  std::map<size_t, std::vector<size_t>> by_depth;
  for (size_t place = 0; place < manifest_.size(); ++place) {
    const Entry& entry = manifest_[place];
    if (entry.kind() == Entry::FOLDER) by_depth[std::ranges::count(entry.path(), '/')].push_back(place);
  }
  for (const auto& places : by_depth | std::views::values) {
    TRY(for_each_place(places,
                       [&](size_t place, NearbyStatus&) { return make_folder(manifest_[place], path_of(place)); }));
  }
  return {};
}

// In order, so that no later step goes through a link that has taken a folder's place.
Result<bool> TreeBuilder::check_folders() const {
  TRY(make_parts());
  bool whole = true;
  for (size_t place = 0; place < manifest_.size(); ++place) {
    if (manifest_[place].kind() != Entry::FOLDER) continue;
    if (const auto status = status_of(path_of(place)); status && S_ISDIR(status->st_mode)) continue;
    whole = false;
    TRY(remove_tree(path_of(place)));
    TRY(make_folder(manifest_[place], path_of(place)));
  }
  return whole;
}

bool TreeBuilder::is_derived_whole(size_t place) const {
  const Entry& entry = manifest_[place];
  if (entry.kind() == Entry::LINK) return is_link_to(link_target(entry, relocation_), path_of(place));
  const auto size = record_.relocated_sizes().find(place);
  return record_.boot() == boot_id() && record_.root() == relocation_.root && size != record_.relocated_sizes().end() &&
         looks_like(entry, size->second, status_of(path_of(place)));
}

Result<bool> TreeBuilder::check() {
  const bool folders_whole = TRY(check_folders());
  const ContentPaths contents(folder_);
  missing_files_ = those_failing(missing_files_, [&](size_t place, NearbyStatus& status) {
    const std::string path = contents.of(manifest_, place);
    return is_whole(manifest_[place], path, record_, status) ||
           (record_.boot() == boot_id() && is_rewritten_bytecode(manifest_[place], path));
  });
  missing_derived_ =
      those_failing(missing_derived_, [&](size_t place, NearbyStatus&) { return is_derived_whole(place); });
  for (const size_t place : missing_files_) TRY(remove_tree(contents.of(manifest_, place)));
  for (const size_t place : missing_derived_) TRY(remove_tree(path_of(place)));
  return folders_whole && missing_files_.empty() && missing_derived_.empty() && record_.boot() == boot_id();
}

// The other tree may be damaged, or evicted meanwhile. So the new link is checked, and any failure means a fetch.
void TreeBuilder::borrow_from(const RecordedTree& other, const Path& other_folder) {
  std::unordered_map<const Entry*, size_t, SameFile, SameFile> offered(other.manifest.size());
  for (size_t place = 0; place < other.manifest.size(); ++place) {
    if (other.manifest[place].kind() == Entry::FILE) offered.emplace(&other.manifest[place], place);
  }
  const ContentPaths ours(folder_);
  const ContentPaths theirs(other_folder);
  missing_files_ = those_failing(missing_files_, [&](size_t place, NearbyStatus& status) {
    const auto found = offered.find(&manifest_[place]);
    if (found == offered.end()) return false;
    const std::string path = ours.of(manifest_, place);
    if (::link(theirs.of(other.manifest, found->second).c_str(), path.c_str()) != 0) return false;
    if (is_whole(manifest_[place], path, other.record, status)) return true;
    ::unlink(path.c_str());
    return false;
  });
}

TreeBuilder::Needs TreeBuilder::needs() const {
  Needs needs{.bytes = manifest_.message().ByteSizeLong(), .files = missing_files_.size() + missing_derived_.size()};
  for (const auto* places : {&missing_files_, &missing_derived_}) {
    for (const size_t place : *places) needs.bytes += manifest_[place].size() + disk_block;
  }
  return needs;
}

Result<> TreeBuilder::make_derived(size_t place) {
  const Entry& entry = manifest_[place];
  if (entry.kind() == Entry::LINK) return make_link(link_target(entry, relocation_), path_of(place));
  const std::string original = ContentPaths(folder_).of(manifest_, place);
  const uint64_t size = TRY(make_relocated(entry, relocation_, original, path_of(place), read_only_mode(entry)));
  (*record_.mutable_relocated_sizes())[place] = size;
  return {};
}

Result<> TreeBuilder::finish(const Manifest& source, const Supply& supply) {
  const ContentPaths contents(folder_);
  std::vector<WantedFile> wanted;
  wanted.reserve(missing_files_.size());
  for (const size_t place : missing_files_) {
    wanted.push_back({place, contents.of(manifest_, place), read_only_mode(manifest_[place])});
  }
  TRY(fetch_files(source, wanted, supply));
  for (const size_t place : missing_derived_) TRY(make_derived(place));

  *record_.mutable_manifest() = manifest_.message();
  record_.set_boot(boot_id());
  record_.set_root(relocation_.root);
  return publish_file(record_in(folder_), record_format.encode(record_));
}

}  // namespace muster
