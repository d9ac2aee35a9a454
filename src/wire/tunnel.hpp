#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "wire/calls.hpp"

namespace muster {

// A loopback port whose connections come out at a loopback port of a caller's peer. Anyone on this machine can connect,
// so what listens there must check who calls. Connections outlast the tunnel.
class Tunnel {
 public:
  static Result<std::unique_ptr<Tunnel>> open(std::shared_ptr<Caller> caller, uint16_t far_port);
  ~Tunnel();

  const Address& entrance() const { return entrance_; }
  bool is_broken() const { return caller_->is_broken(); }

 private:
  Tunnel() = default;

  std::shared_ptr<Caller> caller_;
  Address entrance_;
  Fd listener_;
  std::jthread acceptor_;
};

// The peer's half. Any thread may call it.
class TunnelExit {
 public:
  static constexpr std::string_view method = "TUNNEL";  // That of the calls which it answers.

  Result<std::string> answer(const HttpRequest& request);

 private:
  Result<std::string> connect(uint16_t port);

  std::mutex mutex_;
  uint64_t opened_ = 0;
  std::map<std::string, std::shared_ptr<Fd>> connections_;
};

}  // namespace muster
