#pragma once

#include <string>

#include "engine/yarn/checks.hpp"

namespace muster::yarn {

// Complete but for the application's id and the ticket.
Submission make_submission(const Options& options, const Territory& master, const LocalResource& binary);

// For --dry-run: the submission, and the containers that its coordinator will ask for. It shows no secret.
std::string render_request(const Submission& submission, const Job& job, const Facts& facts);

}  // namespace muster::yarn
