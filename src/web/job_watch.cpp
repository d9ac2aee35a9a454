#include "web/job_watch.hpp"

#include "coordinator/spool.hpp"

namespace muster::web {
namespace {

constexpr Duration retry_pause = std::chrono::seconds(5);

}  // namespace

JobWatch::JobWatch(Sighting known, std::optional<Story> story)
    : sighting_(std::move(known)),
      story_(std::move(story)),
      thread_([this](const std::stop_token& stop) { follow(stop); }) {}

JobWatch::~JobWatch() {
  thread_.request_stop();
  loop_.post([] {});
}

Sighting JobWatch::sighting() const {
  const std::scoped_lock lock(mutex_);
  return sighting_;
}

void JobWatch::follow(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const Result<> followed = catch_up_and_follow(stop);
    if (followed) break;
    {
      const std::scoped_lock lock(mutex_);
      if (!sighting_.record.has_ending()) sighting_.status = Failure(followed.error());
      if (story_) story_->fault = followed.error();
    }
    loop_.run_until([&] { return stop.stop_requested(); }, retry_pause);
  }
  // What an engine has started may belong to this thread.
  follower_.reset();
}

Result<> JobWatch::catch_up_and_follow(const std::stop_token& stop) try {
  Follower::Handlers handlers{.changed = [this](const Status& status) {
    const std::scoped_lock lock(mutex_);
    sighting_ = {follower_->record(), status};
  }};
  if (story_) {
    handlers.logged = [this](std::string_view frames) {
      for_each_frame(frames, [this](const Log& log) { take_log(log); });
    };
  }
  if (!follower_) follower_ = TRY(Follower::open(loop_, sighting().record, std::move(handlers)));
  TRY(follower_->follow([&] { return stop.stop_requested() || follower_->is_caught_up(); }));
  if (story_)
    read([](Story& story) {
      story.is_caught_up = true;
      if (story.fault && story.fault->kind == Error::Kind::unreachable) story.fault.reset();
    });
  return follower_->follow([&] { return stop.stop_requested(); });
} catch (const std::exception& fault) {
  return fail(fault.what());
}

void JobWatch::take_log(const Log& log) {
  read([&](Story& story) {
    if (const auto kept = story.lines.append(log); !kept) story.fault = kept.error();
    for (const Log::Usage& usage : log.usages()) story.usage.add(usage);
    story.turns.append_range(log.turns());
    for (const Log::Line& line : log.lines()) {
      if (line.kind() == Log::Line::UNFINISHED) {
        story.unfinished[line.task()] = line.text();
      } else if (line.kind() != Log::Line::NOTE) {
        story.unfinished.erase(line.task());
      }
    }
  });
}

}  // namespace muster::web
