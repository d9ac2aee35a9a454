#include "client/shipper.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bundle/python/environment.hpp"
#include "client/records.hpp"
#include "staging/job_files.hpp"

namespace muster {
namespace {

struct Part {
  std::string area;
  Listing listing;
  std::optional<Upload> upload;
};

// The user was told what stays behind before the environment was looked at.
void note_sent_after_all(const Snapshot& told, const Snapshot& sent, const ShippingNews& news) {
  std::vector<std::string> paths;
  for (const LeftOut& item : told.left_out) {
    if (!item.routine && !std::ranges::binary_search(sent.left_out, item.path, {}, &LeftOut::path)) {
      paths.push_back(item.path);
    }
  }
  if (!paths.empty()) news.noted(fmt("sent after all, for an editable install: {}", join(paths, ", ")));
}

// The code, and then the environment if it travels.
Result<std::vector<Part>> list_parts(const Draft& draft, const ShippingNews& news, Shipment& shipment) {
  const Job& job = draft.job;
  std::vector<Part> parts;
  parts.emplace_back(area::code, draft.code.listing);
  shipment.mutable_links()->Assign(draft.links.begin(), draft.links.end());
  if (draft.shared_python) *shipment.mutable_python() = *draft.shared_python;
  if (job.layout() != Job::SHIPPED || job.python().empty() || draft.shared_python) return parts;

  PythonEnvironment python = TRY(describe_environment(job.python(), job.folder()));
  std::ranges::for_each(python.warnings, news.noted);
  if (!python.required.empty()) {
    python.required.append_range(draft.required);
    std::vector<Placement> links;
    Snapshot wider = TRY(snapshot_code(draft, python.required, links));
    shipment.mutable_links()->Assign(links.begin(), links.end());
    note_sent_after_all(draft.code, wider, news);
    parts.front().listing = std::move(wider.listing);
  }
  *shipment.mutable_python() = std::move(python.launch);
  parts.emplace_back(area::environments, std::move(python.listing));
  return parts;
}

Result<> plan_parts(std::vector<Part>& parts, Store& staging, const std::stop_token& stop) {
  return parallel_for(parts.size(), parts.size(), [&](size_t index, unsigned /*thread*/) -> Result<> {
    Part& part = parts[index];
    std::vector<Listing> listings;
    listings.push_back(std::move(part.listing));
    part.upload.emplace(TRY(Upload::plan(std::move(listings), staging, {part.area, client_cache_folder(), stop})));
    return {};
  });
}

}  // namespace

Result<> ship(const Draft& draft, Store& staging, const ShippingNews& news, Timings& timings,
              const std::stop_token& stop) {
  Shipment shipment;
  auto parts = TRY(timings.measure("scan", [&] { return list_parts(draft, news, shipment); }));
  TRY(timings.measure("hash", [&] { return plan_parts(parts, staging, stop); }));
  *shipment.mutable_code() = parts.front().upload->bundles().front();
  if (parts.size() > 1) *shipment.mutable_environment() = parts.back().upload->bundles().front();

  Pin pin;
  Upload::Progress progress;
  auto& pending = *shipment.mutable_pending_packs();
  for (const Part& part : parts) {
    for (auto& blob : part.upload->blobs()) pin.add_blobs(std::move(blob));
    for (auto& pack : part.upload->missing_packs()) pending.Add(std::move(pack));
    progress.total += part.upload->missing_bytes();
  }
  news.advanced(shipment, progress);

  const Duration start = timings.now();
  const JobFiles files(staging, draft.job.id());
  TRY(files.put_pin(pin));
  for (Part& part : parts) {
    const uint64_t before = progress.done;
    TRY(part.upload->send([&](const std::string& pack, Upload::Progress sent) {
      pending.erase(std::remove(pending.begin(), pending.end(), pack), pending.end());
      progress.done = before + sent.done;
      news.advanced(shipment, progress);
    }));
  }
  TRY(files.put_shipment(shipment));
  timings.add("upload", start);
  return {};
}

}  // namespace muster
