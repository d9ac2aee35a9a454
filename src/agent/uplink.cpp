#include "agent/uplink.hpp"

namespace muster {
namespace {

constexpr Duration redial_pause(250);

}  // namespace

Uplink::Uplink(Loop& loop, const Tls& tls, Address coordinator, uint64_t allocation, Fd log_file, Handlers handlers)
    : loop_(loop),
      tls_(tls),
      coordinator_(std::move(coordinator)),
      allocation_(allocation),
      spool_(std::move(log_file)),
      handlers_(std::move(handlers)) {
  start_lease();
  connect();
}

void Uplink::start_lease() {
  if (lease_) return;
  last_fault_ = {"the link broke"};
  lease_ = loop_.after(lease, [this] {
    handlers_.expired({fmt("no word from the coordinator for {}: {}", format_duration(lease), last_fault_.message),
                       "Check that the nodes can reach one another on any port."});
  });
}

void Uplink::connect() {
  dialling_ = dial(loop_, tls_, coordinator_, [this](Result<std::unique_ptr<Link>> link) {
    if (link) return greet(*std::move(link));
    last_fault_ = link.error();
    dialling_ = loop_.after(redial_pause, [this] { connect(); });
  });
}

void Uplink::greet(std::unique_ptr<Link> link) {
  link_ = std::move(link);
  link_->start({.received = [this](const std::string& bytes) { receive(bytes); },
                .drained = [this] { feed(); },
                .closed =
                    [this] {
                      log_sent_.reset();
                      start_lease();
                      dialling_ = loop_.after(redial_pause, [this] { connect(); });
                    }});
  ToCoordinator message;
  message.mutable_agent_hello()->set_allocation(allocation_);
  message.mutable_agent_hello()->set_address(link_->local_address());
  message.mutable_agent_hello()->set_coordinator_address(link_->remote_address());
  link_->send(message.SerializeAsString());
}

void Uplink::receive(const std::string& bytes) {
  ToAgent message;
  if (!message.ParseFromString(bytes)) return;
  if (message.has_welcome()) {
    lease_.reset();
    log_sent_ = message.welcome().log_offset();
    report_sent_.clear();
  }
  handlers_.received(message);
  feed();
}

Result<> Uplink::log(const Log& log) {
  if (log.ByteSizeLong() == 0) return {};
  TRY(spool_.append(log));
  feed();
  return {};
}

void Uplink::report(const Report& report) {
  report_ = report;
  feed();
}

void Uplink::mail(Mail mail) {
  ToCoordinator message;
  *message.mutable_mail() = std::move(mail);
  if (log_sent_) link_->send(message.SerializeAsString());
}

void Uplink::feed() {
  if (!log_sent_ || !link_->is_drained()) return;
  auto stretch = spool_.read(*log_sent_).value_or(LogStretch{});
  // An exit overtakes a long log, but STOPPED tells the coordinator that it has all of it.
  ToCoordinator message;
  Report& report = *message.mutable_report() = report_;
  if (!stretch.frames().empty()) report.set_stage(std::min(report.stage(), Report::RUNNING));
  if (std::string bytes = message.SerializeAsString(); bytes != report_sent_) {
    report_sent_ = bytes;
    link_->send(std::move(bytes));
  }
  if (stretch.frames().empty()) return;
  *log_sent_ += stretch.frames().size();
  *message.mutable_log() = std::move(stretch);
  link_->send(message.SerializeAsString());
}

}  // namespace muster
