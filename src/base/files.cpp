#include "base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/crypto.hpp"

namespace muster {

Fd::~Fd() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

Result<Fd> open_file(const Path& path, int flags, mode_t mode) {
  Fd file(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) return fail_errno((flags & O_CREAT) != 0 ? "create" : "open", path.native());
  return file;
}

Result<size_t> read_at(int fd, std::span<char> buffer, uint64_t offset, std::string_view name) {
  size_t done = 0;
  while (done < buffer.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::pread(fd, buffer.data() + done, buffer.size() - done, offset + done));
    if (count < 0) return fail_errno("read", name);
    if (count == 0) break;
    done += count;
  }
  return done;
}

Result<std::string> read_to_end(int fd, std::string_view name) {
  std::string data;
  std::array<char, 1 << 16> buffer;
  while (const ssize_t count = TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()))) {
    if (count < 0) return fail_errno("read", name);
    data.append(buffer.data(), count);
  }
  return data;
}

Result<> write_all(int fd, std::string_view data, std::string_view name) {
  while (!data.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(fd, data.data(), data.size()));
    if (count < 0) return fail_errno("write", name);
    data.remove_prefix(count);
  }
  return {};
}

Result<std::string> read_file(const Path& path) {
  const Fd file = TRY(open_file(path, O_RDONLY));
  return read_to_end(file.get(), path.native());
}

Path temporary_name(const Path& path) { return path.parent_path() / ("." + to_hex(random_bytes(8)) + ".tmp"); }

Result<> publish_file(const Path& path, std::string_view data, mode_t mode, Durability durability) {
  TRY(make_folders(path.parent_path()));
  const Path draft = temporary_name(path);
  const auto publish = [&]() -> Result<> {
    const Fd file = TRY(open_file(draft, O_WRONLY | O_CREAT | O_EXCL, mode));
    TRY(write_all(file.get(), data, path.native()));
    if (durability == Durability::synced && ::fdatasync(file.get()) != 0) return fail_errno("write", path.native());
    if (::rename(draft.c_str(), path.c_str()) != 0) return fail_errno("replace", path.native());
    return {};
  };
  auto published = publish();
  if (!published) ::unlink(draft.c_str());
  return published;
}

Result<> make_folders(const Path& path, mode_t mode) {
  if (path.empty() || is_folder(path)) return {};
  TRY(make_folders(path.parent_path(), mode));
  if (::mkdir(path.c_str(), mode) == 0) return {};
  const int code = errno;
  if (code == EEXIST && is_folder(path)) return {};
  return fail_errno("create the folder", path.native(), code == EEXIST ? ENOTDIR : code);
}

Result<std::vector<std::string>> list_folder(const Path& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error && error.value() != ENOENT) return fail_errno("list", path.native(), error.value());
  std::ranges::sort(names);
  return names;
}

Result<> remove_tree(const Path& path) {
  if (::unlink(path.c_str()) == 0 || errno == ENOENT) return {};
  if (errno != EISDIR) return fail_errno("remove", path.native());
  ::chmod(path.c_str(), 0700);
  for (const auto& name : TRY(list_folder(path))) TRY(remove_tree(path / name));
  if (::rmdir(path.c_str()) != 0 && errno != ENOENT) return fail_errno("remove", path.native());
  return {};
}

bool is_file(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

bool is_within(const Path& path, const Path& folder) {
  const Path relative = path.lexically_normal().lexically_relative(folder.lexically_normal());
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace muster
