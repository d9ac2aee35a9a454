#pragma once

#include <string>
#include <string_view>

#include "engine/engine.hpp"
#include "hadoop/yarn.pb.h"

// What goes into a container, and what its process finds there.
namespace muster::yarn {

// Runs `muster VERB yarn`. The ticket and the binary's description travel as secrets in the credentials, which are all
// that YARN keeps out of its logs. They hold no token: the ResourceManager adds the ApplicationMaster's own.
LaunchContext make_launch_context(std::string_view verb, const LocalResource& binary, std::string_view ticket);

struct Inheritance {
  std::string ticket;
  LocalResource binary;
  std::optional<hadoop::Token> master_token;
};

Result<Inheritance> read_inheritance(std::string_view credentials);

// This process's own. The first call removes the token file, so that tasks cannot read it.
Result<Inheritance> inheritance();

Result<Arrival> arrive();

}  // namespace muster::yarn
