#pragma once

#include <string>

#include "base/socket.hpp"

// Starts an agent on a node that has nothing of ours, through an engine that shows a task's command, variables and
// files to other users. The node downloads the binary from the coordinator's host and checks its SHA-256. The agent
// then exchanges a single-use token for its ticket.
//
// The exchange is under TLS with a certificate that the voucher pins. A shared key would not do: whoever read the
// voucher could pose as the server, or sit between the two unnoticed. As it is, a reader can only spend the token
// first. The node then exits with `Setback::token_spent`, and that reaches the coordinator through the engine, so that
// presenting a used token again is no way to harm a job.
namespace muster::bootstrap {

// Where a node's process finds its voucher. Unlike a command line, a variable does not show in `ps`.
constexpr auto voucher_variable = "MUSTER_VOUCHER";

constexpr size_t token_size = 32;  // In hex digits.

// Written as "TOKEN.FINGERPRINT@HOST:PORT".
struct Voucher {
  std::string token;
  std::string fingerprint;  // Of the server's certificate.
  Address server;

  static Result<Voucher> parse(std::string_view text);
  std::string text() const;
};

// The server replies to a token with a verdict, the secret's length in decimal digits, and the secret.
enum class Verdict : char { granted = 'G', spent = 'S', invalid = 'I' };
constexpr size_t length_digits = 8;

}  // namespace muster::bootstrap
