#include "coordinator/viewer.hpp"

#include "staging/job_files.hpp"

namespace muster {

void Viewer::feed(const Spool& spool) {
  if (!link_.is_drained()) return;
  const bool behind = wants_log_ && log_offset_ < spool.size();
  if (unsent_.has_status() && !(behind && has_ended(unsent_.status()))) {
    unsent_.set_log_size(spool.size());
    link_.send(std::exchange(unsent_, {}).SerializeAsString());
  } else if (auto stretch = spool.read(log_offset_); behind && stretch) {
    log_offset_ += stretch->frames().size();
    ToClient message;
    *message.mutable_log() = *std::move(stretch);
    link_.send(message.SerializeAsString());
  }
}

}  // namespace muster
