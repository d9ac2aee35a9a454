#pragma once

#include <memory>

#include "base/socket.hpp"

namespace muster::hadoop {

// SASL's security layer, which signs or also encrypts. Each side must take the other's pieces in order.
class Seal {
 public:
  virtual ~Seal() = default;
  virtual Result<std::string> wrap(std::string_view piece) = 0;
  virtual Result<std::string> unwrap(std::string_view piece) = 0;
};

struct Connection {
  Socket socket;
  std::unique_ptr<Seal> seal;  // Only for protected RPC.
};

}  // namespace muster::hadoop
