#include "engine/mesos/mesos.hpp"

namespace muster {

const Engine mesos_engine{.name = "mesos", .remote = true};

}  // namespace muster
