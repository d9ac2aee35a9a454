#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/crypto.hpp"
#include "base/error.hpp"
#include "base/units.hpp"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace muster {

// Files are cut at multiples of this, so it is part of the manifest's format. Twice the size would compress only 1%
// better, and double what a read of a few bytes must fetch.
constexpr size_t chunk_size = 512 * kibibyte;

// A chunk's SHA-256, inside a string of them that outlives it.
using ChunkId = std::string_view;

inline size_t chunk_count(uint64_t file_size) { return file_size / chunk_size + (file_size % chunk_size != 0 ? 1 : 0); }
inline size_t chunk_length(uint64_t file_size, size_t chunk) {
  return std::min<uint64_t>(chunk_size, file_size - chunk * chunk_size);
}
inline ChunkId chunk_id(std::string_view ids, size_t chunk) {
  return ids.substr(chunk * sizeof(Digest), sizeof(Digest));
}
inline bool hashes_to(std::string_view data, ChunkId id) { return bytes_of(sha256(data)) == id; }

// Memory that is not zeroed, and so costs nothing until it is used.
class Buffer {
 public:
  explicit Buffer(size_t size) : bytes_(std::make_unique_for_overwrite<char[]>(size)), size_(size) {}
  std::span<char> span() const { return {bytes_.get(), size_}; }

 private:
  std::unique_ptr<char[]> bytes_;
  size_t size_;
};

class Compressor {
 public:
  Compressor();

  // Writes a zstd frame, or the chunk itself if that is no longer. `out` is as long as the chunk. Returns the size.
  size_t compress(std::string_view chunk, std::span<char> out);

 private:
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> context_;
};

class Expander {
 public:
  Expander();

  // The chunk, valid until the next call. Nothing unless it has this size and this id.
  std::optional<std::string_view> expand(std::string_view stored, size_t size, ChunkId id);

 private:
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
  Buffer buffer_{chunk_size};
};

// The usable cores, up to a number that bounds the memory of per-thread buffers.
unsigned chunk_threads();

// A `cancelled` error once a stop is requested.
Result<> check_stop(const std::stop_token& stop);

}  // namespace muster
