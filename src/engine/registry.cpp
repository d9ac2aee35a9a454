#include <array>

#include "engine/engine.hpp"
#include "engine/local/local.hpp"
#include "engine/yarn/yarn.hpp"

namespace muster {
namespace {

constexpr std::array engines{&local_engine, &yarn_engine};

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
