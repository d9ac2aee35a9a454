#pragma once

#include <memory>

#include "base/store.hpp"
#include "job/job.pb.h"

namespace muster {

namespace hadoop {
class WebHdfs;
}

std::unique_ptr<hadoop::WebHdfs> reach_webhdfs(const Staging::WebHdfs& place);

std::unique_ptr<Store> open_webhdfs_store(const Staging::WebHdfs& place);

}  // namespace muster
