#pragma once

#include <memory>

#include "base/socket.hpp"
#include "base/store.hpp"
#include "job/job.pb.h"
#include "wire/tls.hpp"

namespace muster {

// For the client and the coordinator.
std::unique_ptr<Store> open_staging(const Staging& staging);

// For an agent, which reaches a folder through the coordinator.
std::unique_ptr<Store> open_staging(const Staging& staging, const Address& coordinator, const Tls& tls);

}  // namespace muster
