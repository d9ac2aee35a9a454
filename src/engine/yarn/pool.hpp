#pragma once

#include "engine/engine.hpp"

namespace muster::yarn {

// Works only inside the ApplicationMaster's container.
Result<std::unique_ptr<Pool>> make_pool(const Job& job, const Arrival& arrival);

}  // namespace muster::yarn
