#pragma once

#include <array>
#include <string>
#include <string_view>

namespace muster {

using Digest = std::array<char, 32>;

Digest sha256(std::string_view data);
inline std::string_view bytes_of(const Digest& digest) { return {digest.data(), digest.size()}; }

// From the kernel's generator; fit for keys.
std::string random_bytes(size_t count);

std::string to_hex(std::string_view bytes);
std::string to_base64(std::string_view bytes);

}  // namespace muster
