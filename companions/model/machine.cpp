#include "model/machine.hpp"

#include <netinet/in.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <chrono>
#include <system_error>
#include <thread>

namespace muster::model {

Machine describe_machine() {
  utsname names{};
  struct sysinfo amounts{};
  ::uname(&names);
  ::sysinfo(&amounts);
  return {names.machine, own_cores(), uint64_t{amounts.totalram} * amounts.mem_unit};
}

// The agent sets it from the task's share.
unsigned own_cores() {
  const char* given = std::getenv("TF_NUM_INTRAOP_THREADS");
  const unsigned cores = given == nullptr ? 0 : std::strtoul(given, nullptr, 10);
  return std::max(cores > 0 ? cores : std::thread::hardware_concurrency(), 1U);
}

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

uint16_t free_port() {
  const int socket = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address{.sin_family = AF_INET};
  socklen_t size = sizeof address;
  auto* any = reinterpret_cast<sockaddr*>(&address);
  const int fault = ::bind(socket, any, size) == 0 && ::getsockname(socket, any, &size) == 0 ? 0 : errno;
  ::close(socket);
  if (fault != 0) throw std::system_error(fault, std::generic_category(), "cannot find a free port");
  return ntohs(address.sin_port);
}

}  // namespace muster::model
