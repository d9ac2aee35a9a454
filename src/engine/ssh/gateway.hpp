#pragma once

#include "wire/calls.hpp"

// The far end of the client's `ssh`. It holds nothing that a job needs, and ends with the link.
namespace muster::ssh {

// The calls that it answers, beside those of a tunnel, and those of a served store with its folder in a header.
namespace call {
// Starts the target, `coordinator` or `standby`, with the body as its input. The answer is a name for the process, a
// newline, and what it printed.
constexpr auto start = "START";
// Sends the signal in the body to the process of that name. The answer is empty if it has ended.
constexpr auto signal = "SIGNAL";
constexpr auto folder_header = "folder";
}  // namespace call

// On the standard streams.
Result<> be_gateway();

}  // namespace muster::ssh
