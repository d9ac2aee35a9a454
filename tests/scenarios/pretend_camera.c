// Preloaded, it makes /dev/video77 a V4L2 camera that has only YUYV. Its frame is the file in PRETEND_FRAME, 640 x 480.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { width = 640, height = 480, frame_size = 2 * width * height };
static int camera = -1, is_queued, is_streaming;

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  if (strcmp(path, "/dev/video77") != 0) return syscall(SYS_openat, AT_FDCWD, path, flags, va_arg(rest, int));
  is_queued = is_streaming = 0;
  return camera = syscall(SYS_openat, AT_FDCWD, getenv("PRETEND_FRAME"), O_RDONLY);
}

int ioctl(int descriptor, unsigned long request, void* argument) {
  if (descriptor != camera) return syscall(SYS_ioctl, descriptor, request, argument);
  struct v4l2_buffer* buffer = argument;
  if (request == VIDIOC_S_FMT) {
    ((struct v4l2_format*)argument)->fmt.pix =
        (struct v4l2_pix_format){width, height, V4L2_PIX_FMT_YUYV, .bytesperline = 2 * width};
  } else if (request == VIDIOC_REQBUFS) {
    ((struct v4l2_requestbuffers*)argument)->count = 1;
  } else if (request == VIDIOC_QUERYBUF) {
    buffer->length = frame_size;
  } else if (request == VIDIOC_STREAMON) {
    is_streaming = 1;
  } else if (request == VIDIOC_QBUF && !is_queued) {
    is_queued = 1;
  } else if (request == VIDIOC_DQBUF && is_queued && is_streaming) {
    is_queued = 0;
    buffer->bytesused = frame_size;
  } else {
    errno = EINVAL;
    return -1;
  }
  return 0;
}
