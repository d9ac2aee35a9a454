#pragma once

#include <string>
#include <variant>

#include "hadoop/delimited.hpp"
#include "hadoop/rpc.pb.h"
#include "hadoop/server_set.hpp"

namespace muster::hadoop {

// How a connection authenticates: by a bare user name, or by a token.
struct SimpleUser {
  std::string name;
};
using Identity = std::variant<SimpleUser, Token>;

// Hadoop RPC to one service. It connects when needed and fails over. Any thread may call it.
class RpcClient {
 public:
  RpcClient(std::string protocol, std::vector<Address> servers, Identity identity, Duration patience);

  // A call whose connection broke is sent again, so the method must be safe to repeat. See `remote_error`.
  template <class Reply>
  Result<Reply> call(const std::string& method, const Message& request) {
    Reply reply;
    TRY(call_into(method, request, reply));
    return reply;
  }

  // For connections opened from now on.
  void set_identity(Identity identity);

  size_t active_server() const { return servers_.active(); }

 private:
  Result<> call_into(const std::string& method, const Message& request, Message& reply);
  Result<> greet(Socket& socket);

  std::string protocol_;
  std::string client_id_;
  std::atomic<uint32_t> calls_ = 0;
  std::mutex identity_mutex_;
  Identity identity_;
  ServerSet servers_;
};

}  // namespace muster::hadoop
