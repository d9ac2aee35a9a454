#include "client/follower.hpp"

#include "client/records.hpp"
#include "coordinator/diagnosis.hpp"

namespace muster {
namespace {

using namespace std::chrono_literals;

constexpr Duration outage_patience = 15min;  // As long as Hadoop's own clients wait for a failover.

// Engines can only be polled. A young job is about to start, and an old one is in a queue.
Duration poll_pause(const Job& job) {
  return std::clamp<Duration>((unix_time() - Duration(job.submitted_ms())) / 20, 25ms, 2s);
}

}  // namespace

Result<std::unique_ptr<Follower>> Follower::open(Loop& loop, Record record, Handlers handlers,
                                                 std::unique_ptr<Launcher> launcher) {
  if (!launcher) launcher = TRY(engine_of(record.job()))->make_launcher();
  const std::string key = TRY(load_key(record.job().id()));
  return std::unique_ptr<Follower>(
      new Follower(loop, std::move(record), std::move(handlers), std::move(launcher), key));
}

Follower::Follower(Loop& loop, Record record, Handlers handlers, std::unique_ptr<Launcher> launcher,
                   const std::string& key)
    : loop_(loop),
      record_(std::move(record)),
      handlers_(std::move(handlers)),
      launcher_(std::move(launcher)),
      tls_(key),
      staging_(launcher_->reach_staging(record_.job())),
      files_(*staging_, record_.job().id()) {}

Result<> Follower::follow(const std::function<bool()>& enough) {
  const auto done = [&] { return has_ended(status_) || enough(); };
  for (Duration reached = steady_time(); !done();) {
    if (link_) loop_.run_until([&] { return done() || !link_; });
    if (done()) break;
    auto looked = look(done);
    if (looked) reached = steady_time();
    // A job that was never seen is not waited for, nor is one that should stop.
    const bool patient = first_log_size_ && last_wish_.what_case() == ToCoordinator::WHAT_NOT_SET;
    if (!looked &&
        (!patient || looked.error().kind != Error::Kind::unreachable || steady_time() > reached + outage_patience)) {
      return looked;
    }
    if (!looked) {
      status_.set_detail(looked.error().message);
      update(status_);
    }
    if (!link_) loop_.run_until(done, poll_pause(record_.job()));
  }
  return {};
}

Result<> Follower::catch_up() {
  return follow([this] { return is_caught_up(); });
}

Result<> Follower::look(const std::function<bool()>& enough) {
  if (record_.has_ending()) {
    if (handlers_.logged) TRY(files_.read_log(log_offset_, [this](const LogStretch& stretch) { take_log(stretch); }));
    update(record_.ending());
    return {};
  }
  const auto where = launcher_->locate(record_.job(), record_.handle());
  if (!where) return read_staging().value_or(false) ? Result<>() : Failure(where.error());
  if (where->state == Whereabouts::State::waiting) return wait_in_queue(*where);
  if (where->state == Whereabouts::State::running) return connect(where->coordinator, enough);
  if (TRY(read_staging())) return {};
  // The engine may still hold something in its name.
  std::ignore = launcher_->cancel(record_.job(), record_.handle());
  const auto* what = files_.interruption() ? "the cluster ended it" : "its coordinator has gone";
  return end_as(Status::FAILED, cause_from({fmt("{}: {}", what, where->reason), where->hint}), false);
}

Result<> Follower::wait_in_queue(const Whereabouts& where) {
  if (last_wish_.what_case() != ToCoordinator::WHAT_NOT_SET) return end_as_asked();
  if (where.has_run && TRY(read_staging())) return {};
  if (where.has_run && handlers_.logged && status_.phase() != Status::QUEUED) {
    // A coordinator that went down may have shown us more than it kept, and the next goes on from what was kept.
    log_offset_ = 0;
    TRY(files_.read_log(0, [this](const LogStretch& stretch) { log_offset_ += stretch.frames().size(); }));
  }
  const Job& job = record_.job();
  const Duration limit(job.start_timeout_ms());
  if (!where.has_run && limit > 0ms && unix_time() > Duration(job.submitted_ms()) + limit) {
    return end_as(Status::FAILED,
                  cause_from({fmt("it was still queued after {}: {}", format_duration(limit), where.reason),
                              "Use another --queue, or raise --start-timeout."}),
                  true);
  }
  Status queued;
  queued.set_detail(where.reason);
  update(queued);
  return {};
}

Result<> Follower::connect(const Address& coordinator, const std::function<bool()>& enough) {
  std::optional<Result<std::unique_ptr<Link>>> dialled;
  const Loop::Watch dialling = dial(loop_, tls_, coordinator, [&](auto link) { dialled = std::move(link); });
  loop_.run_until([&] { return dialled || enough(); });
  if (!dialled) return {};
  if (!*dialled) {
    if (TRY(read_staging())) return {};
    if (last_wish_.has_abandon() || last_wish_.stop().at_once()) return end_as_asked();
    if (last_wish_.has_stop() && !files_.is_asked_to_stop()) TRY(files_.ask_to_stop());
    if (status_.phase() == Status::QUEUED) status_.set_phase(Status::RUNNING);
    status_.set_detail(fmt("following it through staging: {}", dialled->error().message));
    update(status_);
    return {};
  }
  link_ = **std::move(dialled);
  link_->start({.received = [this](const std::string& bytes) { receive(bytes); },
                .drained = [] {},
                .closed = [this] { lose_link(); }});
  ToCoordinator hello;
  hello.mutable_client_hello()->set_wants_log(handlers_.logged != nullptr);
  hello.mutable_client_hello()->set_log_offset(log_offset_);
  hello.mutable_client_hello()->set_attends(handlers_.mailed != nullptr);
  for (const ToCoordinator* message : {&shipment_, &last_wish_, &hello}) tell(*message);
  return {};
}

// True if the job has ended. Its status is written last, so the log is whole if that is read first.
Result<bool> Follower::read_staging() {
  auto ending = files_.status();
  if (!ending && !is_absent(ending)) return Failure(ending.error());
  if (handlers_.logged) TRY(files_.read_log(log_offset_, [this](const LogStretch& stretch) { take_log(stretch); }));
  if (!ending) return false;
  update(*std::move(ending));
  return true;
}

Result<> Follower::end_as_asked() {
  return end_as(last_wish_.has_stop() ? Status::STOPPED : Status::FAILED, last_wish_.abandon(), true);
}

// For a job whose coordinator cannot record the ending itself.
Result<> Follower::end_as(Status::Phase phase, const Cause& cause, bool cancel) {
  Status ending = files_.interruption().value_or(Status{});
  ending.clear_cause();
  ending.set_phase(phase);
  ending.set_exit_code(phase == Status::STOPPED ? exit_code::stopped : exit_code::own_fault);
  if (phase == Status::FAILED) *ending.mutable_cause() = cause;
  ending.set_ended_ms(unix_time().count());
  // Other followers look there as soon as the job has gone. Staging may be the very thing that failed.
  std::ignore = files_.put_status(ending);
  if (cancel) TRY(launcher_->cancel(record_.job(), record_.handle()));
  update(ending);
  return {};
}

void Follower::receive(const std::string& bytes) {
  ToClient message;
  if (!message.ParseFromString(bytes)) return;
  if (message.has_log()) return take_log(message.log());
  if (message.has_mail()) return handlers_.mailed(message.mail());
  if (!first_log_size_) first_log_size_ = message.log_size();
  update(message.status());
}

void Follower::lose_link() {
  link_.reset();
  Mail mail;
  mail.set_kind(Mail::CLOSED);
  for (int task = 0; handlers_.mailed && task < status_.tasks_size(); ++task) {
    mail.set_task(task);
    handlers_.mailed(mail);
  }
}

void Follower::update(Status status) {
  status_ = std::move(status);
  if (!first_log_size_) first_log_size_ = 0;
  if (has_ended(status_)) link_.reset();
  if (has_ended(status_) && !record_.has_ending()) {
    *record_.mutable_ending() = status_;
    // Only a copy: staging has the original.
    std::ignore = save_record(record_);
  }
  if (handlers_.changed) handlers_.changed(status_);
}

void Follower::take_log(const LogStretch& stretch) {
  log_offset_ = stretch.offset() + stretch.frames().size();
  handlers_.logged(stretch.frames());
}

void Follower::tell(const ToCoordinator& message) {
  if (link_ && message.what_case() != ToCoordinator::WHAT_NOT_SET) link_->send(message.SerializeAsString());
}

void Follower::pass_on(const Shipment& shipment) {
  *shipment_.mutable_shipment() = shipment;
  tell(shipment_);
}

void Follower::mail(Mail mail) {
  ToCoordinator message;
  *message.mutable_mail() = std::move(mail);
  tell(message);
}

void Follower::stop(bool at_once, bool satisfied) {
  last_wish_.mutable_stop()->set_satisfied(satisfied);
  last_wish_.mutable_stop()->set_at_once(at_once);
  tell(last_wish_);
}

void Follower::abandon(const Error& reason) {
  if (last_wish_.has_stop()) return;
  *last_wish_.mutable_abandon() = cause_from(reason);
  tell(last_wish_);
}

Sighting sight(Record record) {
  if (record.has_ending()) return {record, record.ending()};
  Loop loop;
  const auto follower = Follower::open(loop, record, {});
  if (!follower) return {std::move(record), Failure(follower.error())};
  auto status = (*follower)->catch_up().transform([&] { return (*follower)->status(); });
  return {(*follower)->record(), std::move(status)};
}

}  // namespace muster
