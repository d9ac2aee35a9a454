#include "bundle/listing.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <memory>

namespace muster {
namespace {

int64_t nanoseconds(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

Result<Item> describe_at(int folder, const char* name, std::string source, std::string path) {
  struct stat status{};
  if (::fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0) return fail_errno("read", source);
  Item item{.path = std::move(path), .source = std::move(source), .stat = file_stat_of(status)};
  if (S_ISDIR(status.st_mode)) {
    item.kind = Item::Kind::folder;
  } else if (S_ISLNK(status.st_mode)) {
    std::array<char, PATH_MAX> target;
    const ssize_t length = ::readlinkat(folder, name, target.data(), target.size());
    if (length < 0) return fail_errno("read the link", item.source);
    item.kind = Item::Kind::link;
    item.target.assign(target.data(), length);
  } else if (!S_ISREG(status.st_mode)) {
    return fail(Error::Kind::absent, item.source + " is not a file, a folder or a link");
  }
  return item;
}

}  // namespace

FileStat file_stat_of(const struct stat& status) {
  return {.mode = status.st_mode & 0777,
          .size = static_cast<uint64_t>(status.st_size),
          .modified_ns = nanoseconds(status.st_mtim),
          .changed_ns = nanoseconds(status.st_ctim),
          .device = status.st_dev,
          .inode = status.st_ino};
}

Result<Item> describe_item(const Path& source, std::string path) {
  return describe_at(AT_FDCWD, source.c_str(), source, std::move(path));
}

Result<> add_tree(Listing& listing, const Path& source, const std::string& destination, const ItemFilter& keep) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(source.c_str()), ::closedir);
  if (!folder) return fail_errno("list", source.native());
  const std::string source_prefix = source / "";
  const std::string path_prefix = destination.empty() ? "" : destination + "/";
  while (true) {
    errno = 0;
    const dirent* entry = ::readdir(folder.get());
    if (entry == nullptr) return errno == 0 ? Result<>() : fail_errno("list", source.native());
    const std::string name = entry->d_name;
    if (name == "." || name == "..") continue;
    auto found = describe_at(::dirfd(folder.get()), name.c_str(), source_prefix + name, path_prefix + name);
    if (is_absent(found)) continue;
    Item item = TRY(found);
    if (keep && !keep(item)) continue;
    if (item.kind != Item::Kind::folder) {
      listing.items.push_back(std::move(item));
      continue;
    }
    listing.items.push_back(item);
    if (auto below = add_tree(listing, item.source, item.path, keep); !below && !is_absent(below)) return below;
  }
}

}  // namespace muster
