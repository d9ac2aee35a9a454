#include "engine/local/local.hpp"

#include "engine/detached/process.hpp"

namespace muster {

const Engine local_engine{.name = "local",
                          .remote = false,
                          .enforces_memory = false,
                          .make_launcher = make_local_launcher,
                          .make_pool = make_local_pool,
                          .arrive = arrive_from_parent};

}  // namespace muster
