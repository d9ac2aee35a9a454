#include "base/store.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace muster {

Result<Path> FolderStore::path_of(const std::string& name) const {
  Path path = root_ / name;
  if (!is_within(path, root_)) return fail(fmt("`{}` lies outside {}", name, root_.native()));
  return path;
}

Result<> FolderStore::put(const std::string& name, std::string_view data) {
  return publish_file(TRY(path_of(name)), data, 0600, Durability::synced);
}

Result<std::string> FolderStore::get(const std::string& name, std::optional<Range> range) {
  const Path path = TRY(path_of(name));
  auto opened = open_file(path, O_RDONLY);
  // NFS remembers for up to a minute that a name was missing, unless its folder is opened.
  if (is_absent(opened) && open_file(path.parent_path(), O_RDONLY)) opened = open_file(path, O_RDONLY);
  const Fd file = TRY(std::move(opened));
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return fail_errno("read", path.native());
  const uint64_t size = status.st_size;
  const auto [offset, length] = range.value_or(Range{0, size});
  std::string data(std::min(length, size - std::min(offset, size)), '\0');
  data.resize(TRY(read_at(file.get(), data, offset, path.native())));
  return data;
}

Result<std::vector<Store::Entry>> FolderStore::list(const std::string& folder) {
  const Path path = TRY(path_of(folder));
  std::vector<Entry> entries;
  for (auto& name : TRY(list_folder(path))) {
    struct stat status{};
    if (::stat((path / name).c_str(), &status) != 0) continue;  // Renamed or removed meanwhile.
    const Duration modified(status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1'000'000);
    entries.push_back({std::move(name), static_cast<uint64_t>(status.st_size), modified, S_ISDIR(status.st_mode)});
  }
  return entries;
}

Result<> FolderStore::remove(const std::string& name) { return remove_tree(TRY(path_of(name))); }

}  // namespace muster
