#pragma once

#include <mutex>
#include <optional>

#include "base/store.hpp"
#include "engine/ssh/login.hpp"

namespace muster::ssh {

// The client's one link to a host. It logs in when it is first needed, and again if the link broke. Any thread may call
// any method.
class Host {
 public:
  explicit Host(Route route) : route_(std::move(route)) {}

  const std::string& name() const { return route_.host; }

  // Changes nothing there.
  Result<Survey> survey();

  Result<std::shared_ptr<Caller>> gateway();

  // For a request that is safe to repeat. If the link breaks it is tried once more, and then until `patience` is over.
  Result<std::string> ask(const HttpRequest& request, Duration patience = {});

 private:
  Result<std::shared_ptr<Caller>> connect();

  Route route_;
  std::mutex mutex_;
  std::unique_ptr<Login> login_;  // From the survey until the gateway starts.
  std::optional<Result<std::shared_ptr<Caller>>> gateway_;
  Duration tried_at_{};
};

// A folder on that host.
std::unique_ptr<Store> open_store_on(std::shared_ptr<Host> host, std::string folder);

}  // namespace muster::ssh
