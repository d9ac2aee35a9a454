#include "coordinator/archivist.hpp"

namespace muster {

Result<> Archivist::catch_up() {
  for (const uint64_t size = spool_.size(); archived_ < size;) {
    const LogStretch stretch = TRY(spool_.read(open_stretch_));
    const uint64_t end = open_stretch_ + stretch.frames().size();
    if (end > archived_) TRY(files_.put_log(stretch));
    archived_ = end;
    if (end < size) open_stretch_ = end;
  }
  return {};
}

}  // namespace muster
