#include "model/video_device.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace muster::model {
namespace {

constexpr auto stream_type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
constexpr uint32_t buffer_count = 2;
constexpr int frame_patience_ms = 5000;
constexpr int settling_frames = 5;  // The first are dark, while the camera finds its exposure.

// BT.601 with video's range, as a BMP file of 24 bits.
std::string bitmap_from_yuyv(const std::string& frame, const v4l2_pix_format& format) {
  const uint32_t width = format.width / 2 * 2;
  const size_t stride = std::max(format.bytesperline, 2 * width);
  if (frame.size() < stride * format.height) throw std::runtime_error("the camera gave an incomplete frame");
  const uint32_t row_size = (3 * width + 3) / 4 * 4;
  constexpr uint32_t start = 54;
  constexpr uint32_t one_plane_of_24_bits = 1 | 24 << 16;
  const std::array<uint32_t, 13> header{
      start + row_size * format.height, 0, start, 40, width, format.height, one_plane_of_24_bits};
  std::string file = "BM" + std::string(reinterpret_cast<const char*>(header.data()), sizeof header);
  for (uint32_t row = format.height; row-- > 0;) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(frame.data()) + row * stride;
    for (size_t column = 0; column < width; ++column) {
      const double light = 1.164 * (bytes[2 * column] - 16);
      const int blue = bytes[column / 2 * 4 + 1] - 128;
      const int red = bytes[column / 2 * 4 + 3] - 128;
      for (const double level : {light + 2.017 * blue, light - 0.392 * blue - 0.813 * red, light + 1.596 * red}) {
        file += static_cast<char>(static_cast<uint8_t>(std::clamp(level + 0.5, 0.0, 255.0)));
      }
    }
    file.append(row_size - 3 * width, '\0');
  }
  return file;
}

}  // namespace

VideoDevice::VideoDevice(std::string path)
    : path_(std::move(path)), device_(::open(path_.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC), path_) {
  choose_format();
  v4l2_requestbuffers wanted{.count = buffer_count, .type = stream_type, .memory = V4L2_MEMORY_MMAP};
  control(VIDIOC_REQBUFS, &wanted);
  for (uint32_t index = 0; index < wanted.count; ++index) {
    v4l2_buffer buffer{.index = index, .type = stream_type, .memory = V4L2_MEMORY_MMAP};
    control(VIDIOC_QUERYBUF, &buffer);
    void* mapped = ::mmap(nullptr, buffer.length, PROT_READ, MAP_SHARED, device_.get(), buffer.m.offset);
    if (mapped == MAP_FAILED) throw_errno("cannot map the frames of " + path_);
    buffers_.emplace_back(mapped, [size = buffer.length](void* start) { ::munmap(start, size); });
    control(VIDIOC_QBUF, &buffer);
  }
  int type = stream_type;
  control(VIDIOC_STREAMON, &type);
  for (int frames = 0; frames < settling_frames && take_frame(frame_patience_ms);) ++frames;
}

void VideoDevice::control(unsigned long request, void* argument) const {
  if (TEMP_FAILURE_RETRY(::ioctl(device_.get(), request, argument)) != 0)
    throw_errno("cannot use " + path_ + " as a camera");
}

// A driver answers with the nearest that it has.
void VideoDevice::choose_format() {
  for (const uint32_t pixels : {V4L2_PIX_FMT_MJPEG, V4L2_PIX_FMT_YUYV}) {
    v4l2_format asked{.type = stream_type, .fmt = {.pix = {.width = 640, .height = 480, .pixelformat = pixels}}};
    control(VIDIOC_S_FMT, &asked);
    format_ = asked.fmt.pix;
    if (format_.pixelformat == pixels) return;
  }
  throw std::runtime_error(path_ + " gives neither MJPEG nor YUYV, so it needs a capture command");
}

std::optional<std::string> VideoDevice::take_frame(int patience_ms) {
  pollfd ready{device_.get(), POLLIN};
  if (TEMP_FAILURE_RETRY(::poll(&ready, 1, patience_ms)) <= 0) return std::nullopt;
  v4l2_buffer buffer{.type = stream_type, .memory = V4L2_MEMORY_MMAP};
  control(VIDIOC_DQBUF, &buffer);
  std::string frame(static_cast<const char*>(buffers_.at(buffer.index).get()), buffer.bytesused);
  control(VIDIOC_QBUF, &buffer);
  return frame;
}

std::string VideoDevice::capture() {
  for (size_t stale = 0; stale < buffers_.size() && take_frame(0);) ++stale;
  const auto frame = take_frame(frame_patience_ms);
  if (!frame) throw std::runtime_error(path_ + " gave no frame in 5s");
  return format_.pixelformat == V4L2_PIX_FMT_YUYV ? bitmap_from_yuyv(*frame, format_) : *frame;
}

}  // namespace muster::model
