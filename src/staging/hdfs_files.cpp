#include "staging/hdfs_files.hpp"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "base/parallel.hpp"
#include "base/real_path.hpp"
#include "base/text.hpp"
#include "bundle/chunk.hpp"
#include "bundle/disk_entry.hpp"
#include "bundle/listing.hpp"
#include "hadoop/webhdfs.hpp"
#include "staging/webhdfs_store.hpp"

namespace muster {
namespace {

// Together they bound the memory.
constexpr unsigned transfers_at_once = 4;
constexpr uint64_t stretch_size = 16 * mebibyte;

struct Download {
  std::string source;
  std::string destination;
  Store::Entry entry;
};

Result<> find_downloads(hadoop::WebHdfs& hdfs, const Download& top, std::vector<Download>& files) {
  if (!top.entry.is_folder) {
    files.push_back(top);
    return {};
  }
  TRY(make_folders(top.destination, 0755));
  for (const Store::Entry& entry : TRY(hdfs.list(top.source))) {
    if (entry.name.contains('/') || entry.name == "..") return fail(fmt("HDFS lists a file `{}`", entry.name));
    TRY(find_downloads(hdfs, {fmt("{}/{}", top.source, entry.name), Path(top.destination) / entry.name, entry}, files));
  }
  return {};
}

Result<> download_stretch(hadoop::WebHdfs& hdfs, const Download& file, uint64_t offset) {
  const uint64_t length = std::min(stretch_size, file.entry.size - offset);
  const std::string data = TRY(hdfs.read(file.source, Store::Range{offset, length}));
  if (data.size() != length) return fail(fmt("{} changed in HDFS while it was read", file.source));
  return TRY(DraftFile::open(file.destination)).write_at(offset, data);
}

// The item itself, or the file below `root` that it links to.
std::optional<Item> file_behind(const Item& item, const Path& root) {
  const auto target = real_path(item.source);
  if (!target || !is_within(*target, root)) return std::nullopt;
  const auto file = describe_item(*target, item.path);
  return file && file->kind == Item::Kind::file ? std::optional(*file) : std::nullopt;
}

Result<hadoop::Body> body_of(const Item& item) {
  const auto file = std::make_shared<Fd>(TRY(open_file(item.source, O_RDONLY)));
  const auto piece = std::make_shared<std::string>(mebibyte, '\0');
  return hadoop::Body{item.stat.size, [=, name = item.source](uint64_t offset) {
                        return read_at(file->get(), *piece, offset, name).transform([&](size_t count) {
                          return std::string_view(*piece).substr(0, count);
                        });
                      }};
}

Result<bool> holds(hadoop::WebHdfs& hdfs, const std::string& path, const hadoop::Body& body) {
  std::string theirs;
  for (uint64_t offset = 0, start = 0; offset < body.size;) {
    if (offset == start + theirs.size()) theirs = TRY(hdfs.read(path, Store::Range{start = offset, stretch_size}));
    const std::string_view rest = std::string_view(theirs).substr(offset - start);
    const std::string_view ours = TRY(body.piece_at(offset)).substr(0, rest.size());
    if (ours.empty() || !rest.starts_with(ours)) return false;
    offset += ours.size();
  }
  return true;
}

class Delivery {
 public:
  Delivery(const Staging::WebHdfs& folder, Path root)
      : hdfs_(reach_webhdfs(folder)), folder_(folder.root()), root_(std::move(root)) {}

  Result<> run() {
    Listing listing;
    TRY(add_tree(listing, root_, ""));
    std::ranges::sort(listing.items, {}, &Item::path);
    std::vector<std::pair<std::string, const Item*>> files;
    for (const Item& item : listing.items) {
      if (!paths_.insert(path_of(item)).second) return fail(fmt("two files would both be {} in HDFS", path_of(item)));
    }
    TRY(hdfs_->make_folder(folder_, folder_mode));
    for (const Item& item : listing.items) {
      if (item.kind == Item::Kind::folder) {
        TRY(put_folder(path_of(item), item.stat.mode & folder_mode));
      } else {
        files.emplace_back(path_of(item), &item);
      }
    }
    return parallel_for(files.size(), transfers_at_once, [&](size_t index, unsigned /*thread*/) {
      return put_file(files[index].first, *files[index].second);
    });
  }

 private:
  static constexpr mode_t folder_mode = 0755;
  static constexpr mode_t file_mode = 0644;

  std::string path_of(const Item& item) const {
    std::string path = folder_ + "/";
    for (const char letter : item.path) path += letter == ':' ? std::string("%3A") : std::string(1, letter);
    return path;
  }

  Result<std::optional<Store::Entry>> find(const std::string& path) {
    const auto entry = hdfs_->status(path);
    if (is_absent(entry)) return std::nullopt;
    return TRY(entry);
  }

  Result<> move_aside(const std::string& path) {
    for (int number = 1;; ++number) {
      const std::string aside = fmt("{}.before-{}", path, number);
      if (!paths_.contains(aside) && !TRY(find(aside))) return hdfs_->rename(path, aside);
    }
  }

  Result<> put_folder(const std::string& path, mode_t mode) {
    if (const auto there = TRY(find(path)); there && !there->is_folder) TRY(move_aside(path));
    return hdfs_->make_folder(path, mode);
  }

  Result<> put_file(const std::string& path, const Item& item) {
    const std::optional<Item> file = file_behind(item, root_);
    const hadoop::Body body = file ? TRY(body_of(*file)) : hadoop::Body::of(item.target);
    const mode_t mode = file.value_or(item).stat.mode;
    if (const auto there = TRY(find(path))) {
      if (!there->is_folder && there->size == body.size && TRY(holds(*hdfs_, path, body))) return {};
      TRY(move_aside(path));
    }
    return hdfs_->publish(path, body, hadoop::WebHdfs::Existing::refuse, mode & file_mode);
  }

  std::unique_ptr<hadoop::WebHdfs> hdfs_;
  std::string folder_;
  Path root_;
  std::set<std::string> paths_;
};

}  // namespace

Result<> check_hdfs_input(const Staging::WebHdfs& source) {
  return reach_webhdfs(source)->check_readable(source.root());
}

Result<> check_hdfs_output(const Staging::WebHdfs& folder) {
  const auto hdfs = reach_webhdfs(folder);
  if (const auto there = hdfs->status(folder.root()); there && !there->is_folder) {
    return fail(fmt("{} is a file in HDFS", folder.root()));
  }
  return hdfs->check_writable(folder.root());
}

Result<> copy_from_hdfs(const Staging::WebHdfs& source, const Path& destination, const std::stop_token& stop) {
  const auto hdfs = reach_webhdfs(source);
  TRY(make_folders(destination.parent_path(), 0755));
  std::vector<Download> files;
  TRY(find_downloads(*hdfs, {source.root(), destination, TRY(hdfs->status(source.root()))}, files));
  std::vector<std::pair<const Download*, uint64_t>> stretches;
  for (const Download& file : files) {
    for (uint64_t offset = 0; offset < file.entry.size; offset += stretch_size) stretches.emplace_back(&file, offset);
  }
  TRY(parallel_for(stretches.size(), transfers_at_once, [&](size_t index, unsigned /*thread*/) -> Result<> {
    TRY(check_stop(stop));
    return download_stretch(*hdfs, *stretches[index].first, stretches[index].second);
  }));
  for (const Download& file : files) {
    TRY(TRY(DraftFile::open(file.destination)).finish(0644, std::chrono::nanoseconds(file.entry.modified).count()));
  }
  return {};
}

Result<Merged> merge_into_hdfs(std::span<const Contribution> contributions, Store& store,
                               const Staging::WebHdfs& folder, const Path& scratch) {
  TRY(make_folders(scratch));
  auto merged = merge_results(contributions, store, scratch);
  const auto delivered = merged ? Delivery(folder, real_path(scratch).value_or(scratch)).run() : Result<>();
  TRY(remove_tree(scratch));
  TRY(delivered);
  return merged;
}

std::vector<Contribution> contributions_to(const Status& ending) {
  std::vector<Contribution> contributions;
  for (const auto& results : ending.results()) contributions.emplace_back(results.task(), results.bundle());
  return contributions;
}

}  // namespace muster
