#include "model/camera.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

namespace muster::model {
namespace {

using namespace std::chrono_literals;

constexpr auto command_patience = 15s;
constexpr auto idle_patience = 5s;  // Then the camera is let go, and its light goes out.
constexpr off_t largest_picture = off_t{10} << 20;
constexpr off_t last_words_size = 300;

off_t size_of(const Descriptor& file) { return ::lseek(file.get(), 0, SEEK_END); }

std::string tail_of(const Descriptor& file, off_t most) {
  const off_t size = size_of(file);
  std::string bytes(std::min(size, most), '\0');
  if (::pread(file.get(), bytes.data(), bytes.size(), size - bytes.size()) < 0) throw_errno("cannot read the picture");
  return bytes;
}

pid_t start_shell(std::string command, const Descriptor& output, const Descriptor& errors) {
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  // Our own input is the line to the client.
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_adddup2(&files, output.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, errors.get(), STDERR_FILENO);
  posix_spawnattr_t options;
  ::posix_spawnattr_init(&options);
  ::posix_spawnattr_setflags(&options, POSIX_SPAWN_SETPGROUP);
  std::string shell = "/bin/sh";
  std::string flag = "-c";
  const std::array<char*, 4> words{shell.data(), flag.data(), command.data(), nullptr};
  pid_t child = 0;
  const int fault = ::posix_spawn(&child, shell.c_str(), &files, &options, words.data(), environ);
  ::posix_spawn_file_actions_destroy(&files);
  if (fault != 0) throw std::system_error(fault, std::generic_category(), "cannot run " + shell);
  return child;
}

std::string run_capture_command(const std::string& command) {
  const Descriptor output(::memfd_create("picture", MFD_CLOEXEC), "a file in memory");
  const Descriptor errors(::memfd_create("errors", MFD_CLOEXEC), "a file in memory");
  const auto deadline = std::chrono::steady_clock::now() + command_patience;
  const pid_t child = start_shell(command, output, errors);
  std::string problem;
  int status = 0;
  for (bool has_ended = false; !has_ended; std::this_thread::sleep_for(2ms)) {
    has_ended = ::waitpid(child, &status, WNOHANG) != 0;
    struct stat written{};
    ::fstat(output.get(), &written);
    if (written.st_size > largest_picture) problem = "printed over 10M";
    if (std::chrono::steady_clock::now() > deadline) problem = "did not end in 15s";
    if (!problem.empty() && !has_ended) ::kill(-child, SIGKILL);
  }
  if (problem.empty() && status != 0) problem = "failed";
  if (problem.empty() && size_of(output) == 0) problem = "printed no picture";
  if (problem.empty()) return tail_of(output, largest_picture);
  std::string said = tail_of(errors, last_words_size);
  said.erase(said.find_last_not_of('\n') + 1);
  throw std::runtime_error("`" + command + "` " + problem + (said.empty() ? "" : ": " + said));
}

}  // namespace

Camera::Camera(void (*send)(const Reply&)) {
  std::thread([this, send] {
    while (true) send(answer(take()));
  }).detach();
}

void Camera::add(Request request) {
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(std::move(request));
  filled_.notify_one();
}

Request Camera::take() {
  std::unique_lock lock(mutex_);
  const auto has_work = [this] { return !waiting_.empty(); };
  if (!filled_.wait_for(lock, idle_patience, has_work)) device_.reset();
  filled_.wait(lock, has_work);
  Request request = std::move(waiting_.front());
  waiting_.pop_front();
  return request;
}

Reply Camera::answer(const Request& request) {
  Reply reply{request.subject, request.replica, request.id};
  try {
    const std::string& source = request.words.at(0);
    const bool is_device = source.starts_with("/dev/");
    if (is_device && !device_) device_.emplace(source);
    reply.picture = is_device ? device_->capture() : run_capture_command(source);
  } catch (const std::exception& fault) {
    device_.reset();
    reply.fault = fault.what();
  }
  return reply;
}

}  // namespace muster::model
