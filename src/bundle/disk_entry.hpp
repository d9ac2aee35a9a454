#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "bundle/formats.pb.h"
#include "bundle/relocation.hpp"

// Makes a tree's entries on a disk, and compares them with what is there. Paths are strings, because there are tens of
// thousands and a Path parses each. Nothing here follows a link at the end of a path.
namespace muster {

// A file that is being written, perhaps by several threads. Until it is finished, its mode is write-only.
class DraftFile {
 public:
  // `path` outlives the object.
  static Result<DraftFile> open(const std::string& path);

  Result<> write_at(uint64_t offset, std::string_view data) const;
  Result<> finish(mode_t mode, int64_t modified_ns) const;
  int fd() const { return fd_.get(); }

 private:
  DraftFile(Fd fd, std::string_view path) : fd_(std::move(fd)), path_(path) {}

  Fd fd_;
  std::string_view path_;
};

inline mode_t writable_mode(const stored::Entry& entry) { return entry.mode() | 0600; }

// The owner can always enter the folder and write in it.
Result<> make_folder(const stored::Entry& entry, const std::string& path);

Result<> make_link(const std::string& target, const std::string& path);
std::string link_target(const stored::Entry& entry, const Relocation& relocation);

// Returns the size of the new file.
Result<uint64_t> make_relocated(const stored::Entry& entry, const Relocation& relocation, const Path& original,
                                const std::string& path, mode_t mode);

std::optional<struct stat> status_of(const std::string& path);

// `status_of` for paths that mostly share a folder with the last. Walking a deep path takes longer than all the rest.
class NearbyStatus {
 public:
  // `path` is absolute.
  std::optional<struct stat> of(const std::string& path);

 private:
  std::string folder_;
  Fd opened_;
};

bool is_link_to(const std::string& target, const std::string& path);

// Reads the file, to see if it has the entry's size and chunks.
bool has_contents_of(const stored::Entry& entry, const std::string& path);

}  // namespace muster
