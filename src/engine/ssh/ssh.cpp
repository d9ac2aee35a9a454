#include "engine/ssh/ssh.hpp"

namespace muster {

const Engine ssh_engine{.name = "ssh", .remote = true};

}  // namespace muster
