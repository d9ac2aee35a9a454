#include "bundle/pack.hpp"

#include <endian.h>

#include <bit>

#include "base/stored_format.hpp"

namespace muster {
namespace {

constexpr StoredFormat pack_format{"pack", 1};
using LengthBytes = std::array<char, sizeof(uint32_t)>;

std::string file_name_of(const stored::PackIndex& index) { return to_hex(bytes_of(sha256(index.chunks()))); }

}  // namespace

std::string packs_folder(const std::string& area) { return area + "/packs"; }

std::string pack_name(const std::string& area, const stored::PackIndex& index) {
  return packs_folder(area) + "/" + file_name_of(index);
}

std::string encode_pack_head(const stored::PackIndex& index) {
  const std::string encoded = pack_format.encode(index);
  const auto length = std::bit_cast<LengthBytes>(htole32(encoded.size()));
  return std::string(length.data(), length.size()) + encoded;
}

Result<PackHead> decode_pack_head(std::string_view front, const std::string& name, const Store& store) {
  LengthBytes length_bytes{};
  front.remove_prefix(front.copy(length_bytes.data(), length_bytes.size()));
  const uint32_t length = le32toh(std::bit_cast<uint32_t>(length_bytes));

  PackHead head{.offsets = {length_bytes.size() + length}};
  if (auto decoded = pack_format.decode_into(front.substr(0, length), name, head.index); !decoded) {
    // Only a newer format comes with a hint of its own.
    return decoded.error().hint.empty() ? damaged_blob(name, store) : Failure(decoded.error());
  }
  const int count = head.index.sizes_size();
  if (head.index.stored_sizes_size() != count || head.index.chunks().size() != count * sizeof(Digest) ||
      !name.ends_with(file_name_of(head.index))) {
    return damaged_blob(name, store);
  }
  for (const uint32_t size : head.index.stored_sizes()) head.offsets.push_back(head.offsets.back() + size);
  return head;
}

Failure damaged_blob(const std::string& name, const Store& store) {
  return fail(fmt("{} in {} is damaged", name, store.location()),
              "Remove it from there and run the job again, which stores it afresh.");
}

}  // namespace muster
