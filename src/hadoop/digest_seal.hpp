#pragma once

#include <string>
#include <string_view>

#include "hadoop/connection.hpp"

// The security layer of DIGEST-MD5. Its cipher is 3DES, which the standard demands and Java's clients choose.
namespace muster::hadoop {

std::string md5(std::string_view data);

enum class Side { client, server };

// `session_key` is the standard's H(A1).
std::unique_ptr<Seal> make_digest_seal(const std::string& session_key, bool encrypted, Side side);

}  // namespace muster::hadoop
