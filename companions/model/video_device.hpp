#pragma once

#include <linux/videodev2.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "model/descriptor.hpp"

namespace muster::model {

// A V4L2 camera that gives MJPEG or YUYV, as USB cameras do. It streams while this lives. All methods throw.
class VideoDevice {
 public:
  explicit VideoDevice(std::string path);

  // A JPEG or BMP file, of a frame that is taken after this call.
  std::string capture();

 private:
  void control(unsigned long request, void* argument) const;
  void choose_format();
  std::optional<std::string> take_frame(int patience_ms);

  std::string path_;
  Descriptor device_;
  v4l2_pix_format format_{};
  std::vector<std::unique_ptr<void, std::function<void(void*)>>> buffers_;
};

}  // namespace muster::model
