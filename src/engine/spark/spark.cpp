#include "engine/spark/spark.hpp"

namespace muster {

const Engine spark_engine{.name = "spark", .remote = true};

}  // namespace muster
