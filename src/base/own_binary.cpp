#include "base/own_binary.hpp"

#include <fcntl.h>

#include "base/crypto.hpp"
#include "base/files.hpp"
#include "base/units.hpp"

namespace muster {

// Piece by piece, as holding it all in memory takes longer than hashing it.
Result<std::string> own_binary_hash() {
  const Fd program = TRY(open_file(own_binary, O_RDONLY));
  std::string piece(256 * kibibyte, '\0');
  std::string digests;
  for (uint64_t offset = 0;; offset += piece.size()) {
    const size_t count = TRY(read_at(program.get(), piece, offset, own_binary));
    if (count == 0) return to_hex(bytes_of(sha256(digests)));
    digests += bytes_of(sha256(std::string_view(piece).substr(0, count)));
  }
}

}  // namespace muster
