#include "engine/yarn/yarn.hpp"

#include "engine/yarn/container.hpp"
#include "engine/yarn/launcher.hpp"
#include "engine/yarn/pool.hpp"

namespace muster {

const Engine yarn_engine{.name = "yarn",
                         .remote = true,
                         .enforces_memory = true,
                         .make_launcher = yarn::make_launcher,
                         .make_pool = yarn::make_pool,
                         .arrive = yarn::arrive};

}  // namespace muster
