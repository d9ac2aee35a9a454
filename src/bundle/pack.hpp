#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/store.hpp"
#include "bundle/chunk.hpp"
#include "bundle/formats.pb.h"

// A pack is the length of its index (four bytes, little-endian), the index, and then the chunks end to end.
namespace muster {

// Before compression. Large enough to hide a round trip to the store, and small enough to hold several in memory.
// Past 32 MiB, malloc would map and fault in fresh memory for each pack that a node reads.
constexpr size_t pack_bytes_limit = 30 * mebibyte;
constexpr int pack_chunks_limit = 4096;

// A read of this much from the front of any pack holds its index.
constexpr size_t pack_head_limit = pack_chunks_limit * (sizeof(Digest) + 8) + 256;

struct PackHead {
  stored::PackIndex index;
  std::vector<uint64_t> offsets;  // Of each chunk in the pack, and last of the pack's end.
};

std::string packs_folder(const std::string& area);
std::string pack_name(const std::string& area, const stored::PackIndex& index);

std::string encode_pack_head(const stored::PackIndex& index);

// `front` is the start of the blob `name`.
Result<PackHead> decode_pack_head(std::string_view front, const std::string& name, const Store& store);

// For a pack or a manifest whose bytes are wrong.
Failure damaged_blob(const std::string& name, const Store& store);

}  // namespace muster
