#include "bundle/source_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace muster {

Result<SourceFile> SourceFile::open(const Item& item) {
  // Without O_NONBLOCK, a pipe that had taken the file's place would block for ever.
  Fd fd(::open(item.source.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!fd) return errno == ENOENT ? changed_while_read(item.source) : fail_errno("read", item.source);
  return SourceFile(std::move(fd), item.source);
}

Result<std::string_view> SourceFile::read(uint64_t offset, std::span<char> buffer) const {
  return std::string_view(buffer.data(), TRY(read_at(fd_.get(), buffer, offset, source_)));
}

Result<FileStat> SourceFile::stat() const {
  struct stat status{};
  if (::fstat(fd_.get(), &status) != 0) return fail_errno("read", source_);
  return file_stat_of(status);
}

bool is_unchanged(const FileStat& before, const FileStat& after) {
  return before.size == after.size && before.modified_ns == after.modified_ns &&
         before.changed_ns == after.changed_ns && before.inode == after.inode;
}

Failure changed_while_read(std::string_view source) {
  return fail(fmt("{} changed while it was being shipped", source),
              "Run again once nothing is writing to it, or name it in .musterignore.");
}

}  // namespace muster
