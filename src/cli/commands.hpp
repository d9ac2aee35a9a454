#pragma once

#include "cli/arguments.hpp"

// Each returns the process's exit code.
namespace muster {

int run_command_line(std::span<const std::string> words);

Result<int> perform_run(const Invocation& invocation);
Result<int> perform_map(const Invocation& invocation);
Result<int> perform_serve(const Invocation& invocation);
Result<int> perform_web(const Invocation& invocation);
Result<int> perform_servers(const Invocation& invocation);
Result<int> perform_ps(const Invocation& invocation);
Result<int> perform_status(const Invocation& invocation);
Result<int> perform_logs(const Invocation& invocation);
Result<int> perform_wait(const Invocation& invocation);
Result<int> perform_fetch(const Invocation& invocation);
Result<int> perform_stop(const Invocation& invocation);
Result<int> perform_rm(const Invocation& invocation);
Result<int> perform_doctor(const Invocation& invocation);
Result<int> perform_cache(const Invocation& invocation);

// For the Python package.
Result<int> perform_signature(const Invocation& invocation);
Result<int> perform_predictor(const Invocation& invocation);
Result<int> perform_lend(const Invocation& invocation);
Result<int> borrow(const std::string& loan, std::span<const std::string> arguments);

}  // namespace muster
