#pragma once

#include "engine/spark/conversation.hpp"
#include "job/job.pb.h"

// A job that borrows the executors of a user's SparkSession, whose shape is fixed already.
namespace muster::spark {

// Fills in the job's resources, and checks that the session has enough slots. A young one gets time to find them.
Result<> fit_into_session(Job& job, Conversation& session);

// The most slots that a session with these properties can ever have, if they say.
std::optional<uint32_t> most_slots(const Properties& session);

}  // namespace muster::spark
