#include "engine/ssh/host.hpp"

#include <thread>

#include "base/loop.hpp"
#include "engine/ssh/gateway.hpp"
#include "staging/served_store.hpp"

namespace muster::ssh {
namespace {

using namespace std::chrono_literals;

constexpr Duration login_pause = 2s;       // Sites ban those who fail to log in many times a second.
constexpr Duration upload_patience = 40s;  // The coordinator waits a minute for an uploader that has left.

}  // namespace

Result<Survey> Host::survey() {
  const std::lock_guard lock(mutex_);
  login_ = TRY(Login::open(route_));
  return login_->survey();
}

Result<std::shared_ptr<Caller>> Host::gateway() {
  const std::lock_guard lock(mutex_);
  if (!gateway_ || (*gateway_ ? (**gateway_)->is_broken() : steady_time() >= tried_at_ + login_pause)) {
    gateway_ = connect();
    tried_at_ = steady_time();
  }
  return *gateway_;
}

Result<std::shared_ptr<Caller>> Host::connect() {
  if (!login_) login_ = TRY(Login::open(route_));
  return std::exchange(login_, nullptr)->start_gateway();
}

Result<std::string> Host::ask(const HttpRequest& request, Duration patience) {
  const auto attempt = [&] { return gateway().and_then([&](const auto& caller) { return caller->call(request); }); };
  const auto is_cut_off = [](const auto& result) { return !result && result.error().kind == Error::Kind::unreachable; };
  auto answer = attempt();
  const Duration deadline = steady_time() + patience;
  if (is_cut_off(answer)) answer = attempt();
  while (is_cut_off(answer) && steady_time() < deadline) {
    std::this_thread::sleep_for(login_pause);
    answer = attempt();
  }
  return answer;
}

std::unique_ptr<Store> open_store_on(std::shared_ptr<Host> host, std::string folder) {
  const std::string location = fmt("{}:{}", host->name(), folder);
  const auto ask = [host = std::move(host), folder = std::move(folder)](HttpRequest request) {
    request.headers[call::folder_header] = folder;
    // An upload that fails ends the job, while a reader can come back.
    return host->ask(request, request.method == "PUT" ? upload_patience : Duration());
  };
  return open_store_through(ask, location);
}

}  // namespace muster::ssh
