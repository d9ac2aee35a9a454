#pragma once

#include "infer/rows/reader.hpp"

namespace muster::infer {

// The rows of all that a user named, in order. A folder stands for the images in and below it, by name.
class Inputs {
 public:
  // Checks each file's header against the signature. The feed must outlive it.
  static Result<Inputs> open(std::span<const std::string> paths, const Feed& feed);

  Result<std::optional<Chunk>> next(uint32_t most_rows);
  Result<> skip(uint64_t rows);

  std::optional<uint64_t> rows() const { return rows_; }
  const std::string& stamp() const { return stamp_; }  // Changes when any of the files does.
  bool includes(const Path& path) const;

 private:
  explicit Inputs(const Feed& feed) : feed_(&feed) {}

  Result<> add_folder(const Path& folder, std::vector<Path> above);
  Result<> add_file(const Path& path);
  Result<bool> has_reader();

  const Feed* feed_;
  std::vector<std::string> files_;
  std::optional<uint64_t> rows_ = 0;
  std::string stamp_;
  size_t opened_ = 0;
  std::unique_ptr<Reader> reader_;
};

}  // namespace muster::infer
