#pragma once

#include <memory>

#include "base/store.hpp"
#include "job/job.pb.h"

namespace muster {

std::unique_ptr<Store> open_webhdfs_store(const Staging::WebHdfs& place);

}  // namespace muster
