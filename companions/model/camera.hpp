#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "model/protocol.hpp"
#include "model/video_device.hpp"

namespace muster::model {

// A thread that answers requests for pictures. It never ends, so this must not.
class Camera {
 public:
  explicit Camera(void (*send)(const Reply&));

  void add(Request request);

 private:
  Request take();
  Reply answer(const Request& request);

  std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<Request> waiting_;
  std::optional<VideoDevice> device_;
};

}  // namespace muster::model
