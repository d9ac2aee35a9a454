#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"
#include "base/units.hpp"

namespace muster {

// Blobs under slash-separated names, readable by their owner alone. Any thread may call any method.
class Store {
 public:
  struct Range {
    uint64_t offset = 0;
    uint64_t length = 0;
  };
  struct Entry {
    std::string name;  // Without the folder.
    uint64_t size = 0;
    Duration modified{};  // Unix time.
    bool is_folder = false;
  };

  virtual ~Store() = default;

  // All or nothing, and durable on return. Replaces what was there.
  virtual Result<> put(const std::string& name, std::string_view data) = 0;

  // A missing blob is `absent`. A range that passes the end is cut short.
  virtual Result<std::string> get(const std::string& name, std::optional<Range> range) = 0;

  // Sorted by name. A missing folder is empty. Unfinished puts are listed too, under names that start with a dot.
  virtual Result<std::vector<Entry>> list(const std::string& folder) = 0;

  // A blob or a whole folder; a missing one is no error.
  virtual Result<> remove(const std::string& name) = 0;

  // Where the store is, for messages.
  virtual std::string location() const = 0;

  Result<std::string> get_all(const std::string& name) { return get(name, std::nullopt); }
};

class FolderStore final : public Store {
 public:
  explicit FolderStore(Path root) : root_(std::move(root)) {}

  Result<> put(const std::string& name, std::string_view data) override;
  Result<std::string> get(const std::string& name, std::optional<Range> range) override;
  Result<std::vector<Entry>> list(const std::string& folder) override;
  Result<> remove(const std::string& name) override;
  std::string location() const override { return root_; }

 private:
  Result<Path> path_of(const std::string& name) const;

  Path root_;
};

}  // namespace muster
