#pragma once

#include "base/socket.hpp"
#include "engine/mesos/protocol.hpp"

// Mesos's words for what went wrong, as a cause and a fix.
namespace muster::mesos {

// A framework that has been removed is `absent`.
Error explain(const event::Refusal& refusal);

// Why a task ended. `server` is where its node was to get the binary and its ticket.
Error explain(const event::Update& update, const Address& server);

// Whether no other task would fare better, or the job's key is no longer secret.
bool dooms_job(const event::Update& update);

}  // namespace muster::mesos
