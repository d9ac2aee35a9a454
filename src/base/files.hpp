#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace muster {

using Path = std::filesystem::path;

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int descriptor) : descriptor_(descriptor) {}
  Fd(Fd&& other) noexcept : descriptor_(other.release()) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Fd();

  int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_ = -1;
};

// open(2), always close-on-exec.
Result<Fd> open_file(const Path& path, int flags, mode_t mode = 0600);

// `name` is for the error message. Reading returns less than asked only at the end of the file.
Result<size_t> read_at(int fd, std::span<char> buffer, uint64_t offset, std::string_view name);
Result<std::string> read_to_end(int fd, std::string_view name);
Result<> write_all(int fd, std::string_view data, std::string_view name);

Result<std::string> read_file(const Path& path);

enum class Durability { cached, synced };

// Writes under a temporary name and renames, so that readers see all or nothing. Makes missing folders, owner-only.
Result<> publish_file(const Path& path, std::string_view data, mode_t mode = 0600,
                      Durability durability = Durability::cached);

// A hidden, unique name beside `path`, ending in ".tmp".
Path temporary_name(const Path& path);

// Like `mkdir -p`; each new folder gets `mode`.
Result<> make_folders(const Path& path, mode_t mode = 0700);

// The names in a folder, sorted. A missing folder is empty.
Result<std::vector<std::string>> list_folder(const Path& path);

// Like `rm -rf`, read-only folders included.
Result<> remove_tree(const Path& path);

// These follow links, and take any error as "no".
bool is_file(const Path& path);
bool is_folder(const Path& path);

// Whether `path` is `folder` or lies below it, by name alone.
bool is_within(const Path& path, const Path& folder);

}  // namespace muster
