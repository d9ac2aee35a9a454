#include "staging/trim.hpp"

#include <algorithm>
#include <set>

#include "staging/job_files.hpp"

namespace muster {
namespace {

using Visit = std::function<Result<>(const std::string& name, const Store::Entry&)>;

Result<> walk(Store& store, const std::string& folder, const Visit& visit) {
  for (const auto& entry : TRY(store.list(folder))) {
    const std::string name = folder + "/" + entry.name;
    TRY(entry.is_folder ? walk(store, name, visit) : visit(name, entry));
  }
  return {};
}

Result<bool> may_be_running(Store& store, const std::string& id) {
  const auto status = JobFiles(store, id).status();
  if (status) return false;
  if (!is_absent(status)) return Failure(status.error());
  // A removed job leaves only its pin; so does one whose upload is under way, but that pin is young.
  return !TRY(store.list(fmt("{}/{}", area::jobs, id))).empty();
}

Result<> trim_results(Store& store, Duration cutoff) {
  for (const auto& mark : TRY(store.list(area::fetched))) {
    if (mark.modified > cutoff || mark.name.starts_with('.')) continue;
    TRY(store.remove(JobFiles(store, mark.name).results_area()));
    TRY(store.remove(fmt("{}/{}", area::fetched, mark.name)));
  }
  return {};
}

struct Pins {
  std::vector<std::string> live;
  std::vector<std::string> expired;
};

Result<Pins> sort_pins(Store& store, Duration cutoff) {
  Pins pins;
  for (const auto& use : TRY(store.list(area::uses))) {
    if (use.name.starts_with('.')) continue;
    const bool live = use.modified > cutoff || TRY(may_be_running(store, use.name));
    (live ? pins.live : pins.expired).push_back(use.name);
  }
  return pins;
}

}  // namespace

Result<uint64_t> stored_bytes(Store& store, const std::string& folder) {
  uint64_t bytes = 0;
  TRY(walk(store, folder, [&](const std::string&, const Store::Entry& entry) -> Result<> {
    bytes += entry.size;
    return {};
  }));
  return bytes;
}

Result<> trim_staging(Store& store, Duration cutoff) {
  TRY(trim_results(store, cutoff));
  const Pins pins = TRY(sort_pins(store, cutoff));
  if (pins.expired.empty()) return {};

  std::set<std::string> needed;
  for (const auto& id : pins.live) {
    const Pin pin = TRY(JobFiles(store, id).pin());
    needed.insert(pin.blobs().begin(), pin.blobs().end());
  }
  const Duration unfinished_cutoff = std::min(cutoff, unix_time() - std::chrono::days(1));
  const auto sweep = [&](const std::string& name, const Store::Entry& entry) -> Result<> {
    const bool old = entry.modified <= (entry.name.starts_with('.') ? unfinished_cutoff : cutoff);
    return old && !needed.contains(name) ? store.remove(name) : Result<>();
  };
  TRY(walk(store, area::environments, sweep));
  TRY(walk(store, area::code, sweep));
  if (pins.live.empty()) TRY(walk(store, area::binaries, sweep));
  for (const auto& id : pins.expired) TRY(store.remove(fmt("{}/{}", area::uses, id)));
  return {};
}

}  // namespace muster
