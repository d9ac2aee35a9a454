#pragma once

#include "client/follower.hpp"

namespace boost::json {
class object;
class value;
}  // namespace boost::json

// Jobs as the command line and the page both give them to programs.
namespace muster {

std::string phase_name(Status::Phase phase);
std::string state_name(Status::Task::State state);
Duration elapsed(const Job& job, const Status& status);

boost::json::object as_json(const Job& job);
boost::json::object as_json(const Sighting& sighting);

boost::json::value text_or_null(const std::string& text);

// Paths and tracebacks can hold any bytes, and JSON only UTF-8, so other bytes are left out.
std::string line_of(const boost::json::value& value);

}  // namespace muster
