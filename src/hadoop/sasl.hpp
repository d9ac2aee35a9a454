#pragma once

#include "hadoop/connection.hpp"
#include "hadoop/identity.hpp"

namespace muster::hadoop {

// Opens a new RPC connection, and gives it a seal if the two sides agree on protection. With a token or Kerberos, the
// server must prove who it is too.
Result<> authenticate(Connection& connection, const Identity& identity, const RpcSecurity& security);

}  // namespace muster::hadoop
