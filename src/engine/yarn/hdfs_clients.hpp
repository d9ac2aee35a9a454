#pragma once

#include "base/environment.hpp"
#include "engine/yarn/facts.pb.h"

namespace muster::yarn {

// What a task needs beside the node's own variables to use the node's libhdfs, as PyArrow and TensorFlow I/O do.
Variables hdfs_client_variables(const HdfsClients& clients, const Variables& node);

}  // namespace muster::yarn
