#pragma once

#include "engine/bootstrap/server.hpp"
#include "engine/engine.hpp"

// The node's half. Engines pass on little more than an exit code, so each way of not starting has its own.
namespace muster::bootstrap {

enum class Setback { unreachable = 69, token_invalid = 75, wrong_binary = 76, token_spent = 77 };

// A shell command that checks the downloaded file `muster` in the current folder, and becomes `muster WORDS`.
std::string start_command(const Download& binary, std::string_view words);

// The secret.
std::expected<std::string, Setback> redeem(const Voucher& voucher);

// For `Engine::arrive` on a node: redeems the voucher in `voucher_variable`. A setback ends the process.
Result<Arrival> arrive();

// Why the start command ended, if its code says. After `token_spent` the job must end, since its key is known.
std::optional<Error> explain_exit(int code, const Address& server);

}  // namespace muster::bootstrap
