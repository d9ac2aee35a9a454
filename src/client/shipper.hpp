#pragma once

#include "bundle/upload.hpp"
#include "client/draft.hpp"
#include "client/timings.hpp"
#include "staging/job_files.pb.h"

namespace muster {

struct ShippingNews {
  // First once the manifests are stored, then after each pack.
  std::function<void(const Shipment&, Upload::Progress)> advanced;
  std::function<void(std::string)> noted;
};

// Puts the draft's code and environment in staging. On success the job no longer needs this client.
Result<> ship(const Draft& draft, Store& staging, const ShippingNews& news, Timings& timings,
              const std::stop_token& stop);

}  // namespace muster
