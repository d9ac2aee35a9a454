#include "bundle/disk_entry.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "bundle/chunk.hpp"

namespace muster {

Result<DraftFile> DraftFile::open(const std::string& path) {
  Fd fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0200));
  if (!fd) return fail_errno("create", path);
  return DraftFile(std::move(fd), path);
}

Result<> DraftFile::write_at(uint64_t offset, std::string_view data) const {
  if (offset != 0 && ::lseek(fd(), static_cast<off_t>(offset), SEEK_SET) < 0) return fail_errno("write", path_);
  return write_all(fd(), data, path_);
}

Result<> DraftFile::finish(mode_t mode, int64_t modified_ns) const {
  const std::chrono::nanoseconds time(modified_ns);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const std::array<timespec, 2> times = {{{0, UTIME_OMIT}, {seconds.count(), (time - seconds).count()}}};
  if (::fchmod(fd(), mode) != 0 || ::futimens(fd(), times.data()) != 0) {
    return fail_errno("set the mode and time of", path_);
  }
  return {};
}

Result<> make_folder(const stored::Entry& entry, const std::string& path) {
  const mode_t mode = entry.mode() | 0700;
  if (::mkdir(path.c_str(), mode) != 0 || ::chmod(path.c_str(), mode) != 0)
    return fail_errno("create the folder", path);
  return {};
}

Result<> make_link(const std::string& target, const std::string& path) {
  if (::symlink(target.c_str(), path.c_str()) != 0) return fail_errno("create the link", path);
  return {};
}

std::string link_target(const stored::Entry& entry, const Relocation& relocation) {
  return entry.relocate() ? relocation.root + entry.target() : entry.target();
}

Result<uint64_t> make_relocated(const stored::Entry& entry, const Relocation& relocation, const Path& original,
                                const std::string& path, mode_t mode) {
  const auto file = TRY(DraftFile::open(path));
  const uint64_t size = TRY(relocation.copy(original, file.fd(), path));
  TRY(file.finish(mode, entry.modified_ns()));
  return size;
}

std::optional<struct stat> status_of(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

std::optional<struct stat> NearbyStatus::of(const std::string& path) {
  const std::string_view folder = std::string_view(path).substr(0, path.rfind('/') + 1);
  if (!opened_ || folder != folder_) {
    folder_ = folder;
    opened_ = Fd(::open(folder_.c_str(), O_PATH | O_CLOEXEC));
  }
  if (!opened_) return status_of(path);
  struct stat status{};
  if (::fstatat(opened_.get(), path.c_str() + folder.size(), &status, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  return status;
}

bool is_link_to(const std::string& target, const std::string& path) {
  std::error_code error;
  return std::filesystem::read_symlink(path, error).native() == target && !error;
}

bool has_contents_of(const stored::Entry& entry, const std::string& path) {
  const auto status = status_of(path);
  if (!status || !S_ISREG(status->st_mode) || std::cmp_not_equal(status->st_size, entry.size())) return false;
  const auto file = open_file(path, O_RDONLY);
  if (!file) return false;
  const Buffer buffer(chunk_length(entry.size(), 0));
  for (size_t chunk = 0; chunk < chunk_count(entry.size()); ++chunk) {
    const auto size = read_at(file->get(), buffer.span(), chunk * chunk_size, path);
    if (!size || !hashes_to({buffer.span().data(), *size}, chunk_id(entry.chunks(), chunk))) return false;
  }
  return true;
}

}  // namespace muster
