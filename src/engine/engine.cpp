#include "engine/engine.hpp"

#include "engine/yarn/site.hpp"
#include "staging/staging.hpp"

namespace muster {

std::unique_ptr<Store> Launcher::reach_staging(const Job& job) { return open_staging(job.staging()); }

Result<Staging::WebHdfs> Launcher::find_in_hdfs(const Job& /*job*/, const std::string& url) {
  const auto site = TRY(yarn::Site::open_hdfs());
  return site.describe(TRY(hadoop::find_hdfs_folder(site.config(), url)));
}

}  // namespace muster
