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

Result<Status> recall(const JobFiles& files, uint32_t earlier_runs, Spool& spool) {
  Result<> copied;
  TRY(files.read_log(0, [&](const LogStretch& stretch) {
    if (copied) copied = spool.append_frames(stretch.frames());
  }));
  TRY(copied);
  auto before = files.interruption();
  // A coordinator that went down with its node left no word.
  if (is_absent(before)) before = Status{};
  if (before) before->set_attempt(std::max(before->attempt(), earlier_runs));
  return before;
}

}  // namespace muster
