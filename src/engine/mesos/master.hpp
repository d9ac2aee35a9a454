#pragma once

#include "engine/mesos/facts.pb.h"
#include "engine/mesos/record_stream.hpp"
#include "engine/mesos/replies.hpp"

namespace muster::mesos {

// Where the calls of one subscription go.
struct Channel {
  Address leader;
  std::string stream_id;
  std::string framework;
};

struct Subscription {
  Channel channel;
  RecordStream events;  // After SUBSCRIBED. Reading fails once several heartbeats are missing.
};

// A cluster's masters. Any thread may call it. What may pass with time or with another leader is `unreachable`.
class Masters {
 public:
  // Reads the credential and the authorities, and contacts nothing.
  static Result<Masters> of(const Facts& facts);

  // A connection to the master that leads, which has accepted our credential.
  Result<Socket> find_leader() const;

  // A page such as "/master/slaves".
  Result<std::string> read(const Address& leader, const std::string& page) const;

  // A framework that the master has removed is `absent`.
  Result<Subscription> subscribe(const Job& job, const std::string& framework = {}) const;

  Result<> send(const Channel& channel, std::string_view call) const;

  // Ends a framework and its tasks, by taking over its subscription. That needs no right but the framework's own.
  Result<> tear_down(const Job& job, const std::string& framework) const;

 private:
  Masters() = default;

  Result<Socket> connect(const Address& master) const;
  HttpRequest request(std::string method, std::string target, std::string_view body = {}) const;
  Result<Socket> follow_redirects(Address master) const;
  Failure refusal(const Address& master, const HttpResponse& reply) const;

  Facts facts_;
  std::vector<Address> addresses_;
  std::string authorities_;
  std::optional<Credential> credential_;
};

}  // namespace muster::mesos
