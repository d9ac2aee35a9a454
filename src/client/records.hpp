#pragma once

#include <optional>
#include <vector>

#include "base/files.hpp"
#include "client/record.pb.h"
#include "engine/engine.hpp"

// Each job has an owner-only folder under the XDG state folder, with its record, its key, and a note of where its
// results went. Any terminal that sees the home folder can follow it from these.
namespace muster {

std::string new_job_id();

Result<> save_record(const Record& record);
Result<> save_key(const std::string& id, std::string_view key);
Result<std::string> load_key(const std::string& id);
Result<> remove_record(const std::string& id);

Result<> note_fetched(const std::string& id, const Path& folder);
std::optional<Path> fetched_to(const std::string& id);

struct Records {
  std::vector<Record> readable;  // The newest first.
  std::vector<Error> faults;
};

Result<Records> load_records();

// By its id or the start of it; the latest for an empty one.
Result<Record> find_record(std::string_view id);

Result<const Engine*> engine_of(const Job& job);

// Where this client keeps what it can rebuild.
Path client_cache_folder();

}  // namespace muster
