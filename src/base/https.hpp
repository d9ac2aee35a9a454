#pragma once

#include <optional>
#include <string>

#include "base/socket.hpp"

// TLS to servers that show certificates. `authorities` are the trusted ones, in DER form, one after the other.
namespace muster {

// Refuses a server whose certificate is out of date, for another host, or from no trusted authority.
Result<> start_https(Socket& socket, const std::string& authorities);

// From a PEM or DER file, or from a Java trust store. Only PKCS #12 needs the password.
Result<std::string> read_authorities(const Path& file, const std::string& password = {});

// The distribution's own file of authorities.
std::optional<Path> system_authorities();

}  // namespace muster
