#pragma once

#include <stop_token>
#include <string>

#include "hadoop/delimited.hpp"
#include "hadoop/identity.hpp"
#include "hadoop/server_set.hpp"

namespace muster::hadoop {

// Hadoop RPC to one service. It connects when needed and fails over. Any thread may call it.
class RpcClient {
 public:
  RpcClient(std::string protocol, std::vector<Address> servers, Identity identity, RpcSecurity security,
            Duration patience);

  // A call whose connection broke is sent again, so the method must be safe to repeat. See `remote_error`.
  // It waits for up to `outage` while no server answers, as during a restart or a failover.
  template <class Reply>
  Result<Reply> call(const std::string& method, const Message& request, Duration outage = {},
                     const std::stop_token& stop = {}) {
    Reply reply;
    TRY(call_into(method, request, reply, outage, stop));
    return reply;
  }

  // For connections opened from now on.
  void set_identity(Identity identity);

  size_t active_server() const { return servers_.active(); }

 private:
  Result<> call_into(const std::string& method, const Message& request, Message& reply, Duration outage,
                     const std::stop_token& stop);
  Result<> greet(Connection& connection);

  std::string protocol_;
  std::string client_id_;
  std::atomic<uint32_t> calls_ = 0;
  std::mutex identity_mutex_;
  Identity identity_;
  RpcSecurity security_;
  ServerSet servers_;
};

}  // namespace muster::hadoop
