#include <array>

#include "engine/engine.hpp"
#include "engine/local/local.hpp"
#include "engine/mesos/mesos.hpp"
#include "engine/slurm/slurm.hpp"
#include "engine/spark/spark.hpp"
#include "engine/ssh/ssh.hpp"
#include "engine/yarn/yarn.hpp"

namespace muster {
namespace {

constexpr std::array engines{&local_engine, &ssh_engine, &yarn_engine, &slurm_engine, &mesos_engine, &spark_engine};

}  // namespace

std::vector<std::string> engine_names() {
  std::vector<std::string> names;
  names.reserve(engines.size());
  for (const Engine* engine : engines) names.emplace_back(engine->name);
  return names;
}

const Engine* find_engine(std::string_view name) {
  for (const Engine* engine : engines) {
    if (engine->name == name) return engine;
  }
  return nullptr;
}

}  // namespace muster
