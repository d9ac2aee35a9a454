#include "coordinator/spool.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "base/units.hpp"

namespace muster {
namespace {

constexpr size_t header_size = 4;
constexpr size_t stretch_size = mebibyte;
constexpr std::string_view name = "the log";

// With its header.
size_t frame_size(std::string_view frames) {
  if (frames.size() < header_size) return header_size;
  return header_size + boost::endian::load_little_u32(reinterpret_cast<const unsigned char*>(frames.data()));
}

}  // namespace

Result<Fd> Spool::unnamed_file(const Path& folder) {
  TRY(make_folders(folder));
  const Path path = temporary_name(folder / "log");
  Fd file = TRY(open_file(path, O_RDWR | O_CREAT | O_EXCL));
  ::unlink(path.c_str());
  return file;
}

Result<> Spool::append(const Log& log) {
  std::string frame(header_size, '\0');
  log.AppendToString(&frame);
  boost::endian::store_little_u32(reinterpret_cast<unsigned char*>(frame.data()), frame.size() - header_size);
  return append_frames(frame);
}

Result<> Spool::append_frames(std::string_view frames) {
  // This writes over what a failed append left.
  ::lseek(file_.get(), size_, SEEK_SET);
  TRY(write_all(file_.get(), frames, name));
  size_ += frames.size();
  return {};
}

Result<LogStretch> Spool::read(uint64_t offset) const {
  const uint64_t left = size_ - std::min(offset, size());
  std::string frames(std::min(left, stretch_size), '\0');
  TRY(read_at(file_.get(), frames, offset, name));
  size_t whole = 0;
  while (true) {
    const size_t end = whole + frame_size(std::string_view(frames).substr(whole));
    if (end > frames.size()) break;
    whole = end;
  }
  if (whole == 0 && !frames.empty()) {
    frames.resize(std::min(frame_size(frames), left));
    whole = TRY(read_at(file_.get(), frames, offset, name));
  }
  frames.resize(whole);
  LogStretch stretch;
  stretch.set_offset(offset);
  stretch.set_frames(std::move(frames));
  return stretch;
}

void for_each_frame(std::string_view frames, const std::function<void(const Log&)>& take) {
  Log log;
  for (size_t size = 0; (size = frame_size(frames)) <= frames.size(); frames.remove_prefix(size)) {
    if (log.ParseFromArray(frames.data() + header_size, size - header_size)) take(log);
  }
}

void for_each_line(std::string_view frames, const std::function<void(const Log::Line&)>& take) {
  for_each_frame(frames, [&](const Log& log) { std::ranges::for_each(log.lines(), take); });
}

}  // namespace muster
