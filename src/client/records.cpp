#include "client/records.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "base/environment.hpp"
#include "base/stored_format.hpp"
#include "base/text.hpp"

namespace muster {
namespace {

constexpr StoredFormat record_format{"record", 1};
constexpr size_t id_length = 6;

Path records_folder() { return xdg_folder("XDG_STATE_HOME", ".local/state") / "muster/jobs"; }

Result<Record> load_record(const std::string& id) {
  const Path path = records_folder() / id / "record";
  return record_format.decode<Record>(TRY(read_file(path)), path.native());
}

}  // namespace

std::string new_job_id() {
  // No vowels, so no words; and nothing that looks like something else.
  constexpr std::string_view letters = "23456789bcdfghjkmnpqrstvwxz";
  while (true) {
    std::string id;
    for (const unsigned char byte : random_bytes(id_length)) id += letters[byte % letters.size()];
    if (!is_folder(records_folder() / id)) return id;
  }
}

Result<> save_record(const Record& record) {
  return publish_file(records_folder() / record.job().id() / "record", record_format.encode(record));
}

Result<> save_key(const std::string& id, std::string_view key) {
  return publish_file(records_folder() / id / "key", key);
}

Result<std::string> load_key(const std::string& id) { return read_file(records_folder() / id / "key"); }

Result<> remove_record(const std::string& id) { return remove_tree(records_folder() / id); }

Result<> note_fetched(const std::string& id, const Path& folder) {
  return publish_file(records_folder() / id / "fetched", folder.native());
}

std::optional<Path> fetched_to(const std::string& id) {
  auto folder = read_file(records_folder() / id / "fetched");
  return folder ? std::optional<Path>(*std::move(folder)) : std::nullopt;
}

Result<Records> load_records() {
  Records records;
  for (const auto& id : TRY(list_folder(records_folder()))) {
    if (auto record = load_record(id)) {
      records.readable.push_back(*std::move(record));
    } else if (!is_absent(record)) {
      records.faults.push_back(record.error());
    }
  }
  std::ranges::sort(records.readable, std::greater(), [](const Record& record) { return record.job().submitted_ms(); });
  return records;
}

Result<Record> find_record(std::string_view id) {
  if (id.empty()) {
    Records records = TRY(load_records());
    if (records.readable.empty()) return fail_usage("there are no jobs yet", "Start one with `muster run SCRIPT.py`.");
    return std::move(records.readable.front());
  }
  auto matches = TRY(list_folder(records_folder()));
  std::erase_if(matches, [&](const std::string& name) { return !name.starts_with(to_lower(id)); });
  if (matches.empty()) return fail_usage(fmt("there is no job {}", id), "`muster ps` lists the jobs.");
  if (matches.size() > 1)
    return fail_usage(fmt("{} could be any of {}", id, join(matches, ", ")), "Give more of the id.");
  return load_record(matches.front());
}

Result<const Engine*> engine_of(const Job& job) {
  const Engine* engine = find_engine(job.engine());
  if (engine == nullptr) return fail(fmt("this version of Muster has no engine `{}`", job.engine()), "Upgrade Muster.");
  return engine;
}

Path client_cache_folder() {
  const auto moved = variable("MUSTER_CACHE_DIR");
  return (moved ? std::filesystem::absolute(*moved) : xdg_folder("XDG_CACHE_HOME", ".cache") / "muster") / "upload";
}

}  // namespace muster
