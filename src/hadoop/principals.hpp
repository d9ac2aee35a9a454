#pragma once

#include <string>

#include "base/socket.hpp"
#include "hadoop/security.pb.h"

// The names by which Kerberos and tokens know a server.
namespace muster::hadoop {

// Fills in _HOST.
std::string principal_on(std::string principal, const std::string& host);

// A server says who it is as "SERVICE/HOST". Gives that with its realm if the site files agree, since any holder of
// any key in the realm could otherwise pass for the server.
Result<std::string> check_server_principal(const RpcSecurity& security, const std::string& claim,
                                           const Address& server);

// "IP:PORT"
Result<std::string> numeric_address(const Address& server);

}  // namespace muster::hadoop
