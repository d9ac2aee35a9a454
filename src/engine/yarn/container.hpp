#pragma once

#include <string>
#include <string_view>

#include "engine/engine.hpp"
#include "engine/yarn/facts.pb.h"

// What goes into a container, and what its process finds there.
namespace muster::yarn {

// The same for all of a job's containers.
struct Provisions {
  LocalResource binary;
  HdfsClients clients;
  std::vector<hadoop::Token> tokens;  // For HDFS, where it has Kerberos.
};

// Runs `muster VERB yarn`. The ticket and the provisions travel in the credentials, which are all that YARN keeps out
// of its logs. The ResourceManager adds the ApplicationMaster's own token.
LaunchContext make_launch_context(std::string_view verb, const Provisions& provisions, std::string_view ticket);

struct Inheritance {
  std::string ticket;
  Provisions provisions;
  std::optional<hadoop::Token> master_token;
};

Result<Inheritance> read_inheritance(std::string_view credentials);

// This process's own. The first call leaves only the provisions' tokens in the token file, which tasks can read.
Result<Inheritance> inheritance();

// Also sets the variables that tasks inherit for HDFS.
Result<Arrival> arrive();

}  // namespace muster::yarn
