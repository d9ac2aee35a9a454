#pragma once

#include <string>
#include <variant>

#include "hadoop/rpc.pb.h"
#include "hadoop/security.pb.h"

namespace muster::hadoop {

struct SimpleUser {
  std::string name;
};

// How we tell a server who we are.
using Identity = std::variant<SimpleUser, Token, KerberosLogin>;

}  // namespace muster::hadoop
