#include "bundle/chunk.hpp"

#include <zstd.h>

#include "base/environment.hpp"

namespace muster {
namespace {

// On a TensorFlow environment, level 1 packs 3.6 to 1 at 450 MB/s a core. Level -1 packs 3.1 to 1 at 540 MB/s, and what
// it saves is spent again on storing and moving the extra bytes, even over loopback.
constexpr int compression_level = 1;

}  // namespace

Compressor::Compressor() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {}

size_t Compressor::compress(std::string_view chunk, std::span<char> out) {
  const size_t size =
      ZSTD_compressCCtx(context_.get(), out.data(), chunk.size() - 1, chunk.data(), chunk.size(), compression_level);
  return ZSTD_isError(size) != 0 ? chunk.copy(out.data(), chunk.size()) : size;
}

Expander::Expander() : context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {}

std::optional<std::string_view> Expander::expand(std::string_view stored, size_t size, ChunkId id) {
  std::string_view chunk = stored;
  if (stored.size() != size) {
    const auto out = buffer_.span();
    if (ZSTD_decompressDCtx(context_.get(), out.data(), out.size(), stored.data(), stored.size()) != size) {
      return std::nullopt;
    }
    chunk = {out.data(), size};
  }
  return hashes_to(chunk, id) ? std::optional(chunk) : std::nullopt;
}

unsigned chunk_threads() { return std::min(usable_cores(), 32U); }

Result<> check_stop(const std::stop_token& stop) {
  if (stop.stop_requested()) return fail(Error::Kind::cancelled, "stopped");
  return {};
}

}  // namespace muster
