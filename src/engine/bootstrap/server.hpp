#pragma once

#include <memory>
#include <string>

#include "engine/bootstrap/voucher.hpp"

namespace muster::bootstrap {

struct Download {
  std::string url;     // Plain HTTP. Its last part is "muster".
  std::string sha256;  // In hex. The node must check it before it runs the file.
};

// Serves the running binary and redeems tokens, on one free port and a thread of its own. Any thread may call it.
class Server {
 public:
  // It listens on every interface. `host` is how the nodes reach this machine.
  static Result<std::unique_ptr<Server>> start(const std::string& host);

  virtual ~Server() = default;

  virtual const Address& address() const = 0;
  virtual const Download& binary() const = 0;

  // Issue it as late as can be, since whoever reads it before it is spent can have the secret.
  virtual Voucher issue(std::string secret, Duration lifetime) = 0;
  virtual void revoke(const Voucher& voucher) = 0;
};

}  // namespace muster::bootstrap
