#include "web/job_board.hpp"

#include "client/records.hpp"
#include "coordinator/spool.hpp"

namespace muster::web {
namespace {

constexpr Duration interest = std::chrono::minutes(1);

Sighting from_record(Record record) {
  Result<Status> status = record.ending();
  if (!record.has_ending()) status = fail(Error::Kind::unreachable, "asking the cluster");
  return {std::move(record), std::move(status)};
}

}  // namespace

Sighting JobBoard::glance(Record record) {
  if (record.has_ending()) return from_record(std::move(record));
  std::unique_lock lock(mutex_);
  Entry& entry = entries_[record.job().id()];
  entry.asked_at = steady_time();
  if (!entry.watch) entry.watch = std::make_shared<JobWatch>(from_record(std::move(record)), std::nullopt);
  const auto watch = entry.watch;
  lock.unlock();
  return watch->sighting();
}

Result<std::shared_ptr<JobWatch>> JobBoard::study(Record record) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[record.job().id()];
  entry.asked_at = entry.studied_at = steady_time();
  if (entry.watch && entry.watch->has_story()) return entry.watch;
  JobWatch::Story story{LogIndex(TRY(Spool::unnamed_file(client_cache_folder())))};
  Sighting known = entry.watch ? retired_.emplace_back(entry.watch)->sighting() : from_record(std::move(record));
  return entry.watch = std::make_shared<JobWatch>(std::move(known), std::move(story));
}

void JobBoard::tidy() {
  std::vector<std::shared_ptr<JobWatch>> ending;
  const std::scoped_lock lock(mutex_);
  ending.swap(retired_);
  std::erase_if(entries_, [&](const auto& named) {
    const Entry& entry = named.second;
    if (entry.watch && steady_time() < (entry.watch->has_story() ? entry.studied_at : entry.asked_at) + interest)
      return false;
    ending.push_back(entry.watch);
    return true;
  });
}

}  // namespace muster::web
