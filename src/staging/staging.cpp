#include "staging/staging.hpp"

#include "staging/served_store.hpp"
#include "staging/webhdfs_store.hpp"

namespace muster {

std::unique_ptr<Store> open_staging(const Staging& staging) {
  if (staging.has_webhdfs()) return open_webhdfs_store(staging.webhdfs());
  return std::make_unique<FolderStore>(staging.folder());
}

std::unique_ptr<Store> open_staging(const Staging& staging, const Address& coordinator, const Tls& tls) {
  return staging.has_folder() ? open_served_store(coordinator, tls) : open_staging(staging);
}

}  // namespace muster
