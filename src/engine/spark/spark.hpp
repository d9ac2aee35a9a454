#pragma once

#include "engine/engine.hpp"

// The coordinator is a detached process on the submitting host. It talks to a Spark driver there, either one that it
// starts or a user's session. The driver runs a barrier stage, and each task of that runs a standby.
namespace muster {

extern const Engine spark_engine;

namespace spark {

std::unique_ptr<Launcher> make_launcher();
Result<std::unique_ptr<Pool>> make_pool(const Job& job, const Arrival& arrival);

// The classes in companions/spark.
std::string_view jar();

}  // namespace spark
}  // namespace muster
