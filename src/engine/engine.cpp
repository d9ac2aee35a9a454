#include "engine/engine.hpp"

#include "staging/staging.hpp"

namespace muster {

std::unique_ptr<Store> Launcher::reach_staging(const Job& job) { return open_staging(job.staging()); }

}  // namespace muster
