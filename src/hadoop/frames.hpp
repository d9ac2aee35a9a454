#pragma once

#include "hadoop/connection.hpp"
#include "hadoop/delimited.hpp"
#include "hadoop/rpc.pb.h"

// The frames of Hadoop RPC: a length, a header and messages. Under a seal they travel in pieces, inside SASL frames.
namespace muster::hadoop {

constexpr int32_t context_call = -3;
constexpr int32_t sasl_call = -33;

std::string make_frame(int32_t call_id, const std::string& client_id, std::initializer_list<const Message*> messages);

Result<> send_frame(Connection& connection, std::string_view frame);

// A connection has one call under way at a time, so the next reply is to that call. See `remote_error`.
Result<> receive_reply(Connection& connection, Message& reply);

}  // namespace muster::hadoop
