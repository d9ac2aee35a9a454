#pragma once

#include "engine/mesos/protocol.hpp"

// Reading Mesos's JSON.
namespace muster::mesos {

struct Agent {
  std::string host;
  std::string address;  // Its IP address.
  Amounts capacity;     // All but what is reserved for other roles.
  bool has_gpus = false;
};

Result<Event> decode_event(std::string_view record);

// The agents that take tasks, from /master/slaves.
Result<std::vector<Agent>> decode_agents(std::string_view reply, std::string_view role);

// The roles that a master allows, from /master/flags. Empty if it allows any.
std::vector<std::string> decode_allowed_roles(std::string_view reply);

struct Credential {
  std::string principal;
  std::string secret;
};

// As JSON with these two fields, or as "PRINCIPAL SECRET".
std::optional<Credential> decode_credential(std::string_view text);

}  // namespace muster::mesos
