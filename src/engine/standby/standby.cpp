#include "engine/standby/standby.hpp"

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "engine/standby/agents.hpp"
#include "wire/link.hpp"

namespace muster::standby {
namespace {

using namespace std::chrono_literals;

constexpr Duration lease = 45s;  // Shorter than the pool waits for us, so our agents are dead before they are replaced.
constexpr Duration redial_pause = 250ms;
constexpr Duration better_address_patience = 50ms;  // An address behind a firewall never answers at all.
constexpr Duration drain_patience = 1s;

// The outcome of dialling one of the pool's addresses.
struct Try {
  Loop::Watch dialling;
  std::optional<Result<>> outcome;

  bool is_pending() const { return !outcome; }
  bool succeeded() const { return outcome && outcome->has_value(); }
};

class Standby {
 public:
  Standby(const Invitation& invitation, std::string_view engine)
      : invitation_(invitation),
        agents_(loop_, std::string(engine), invitation.beside_staging(), [this] { report(); }) {}

  Result<> run(const std::function<void()>& linked) {
    TRY(find_pool());
    linked();
    const Loop::Watch terminated = loop_.on_signal(SIGTERM, [this] { leaving_ = true; });
    loop_.run_until([this] { return ending_ || leaving_; });
    if (ending_) return *ending_;
    report();
    loop_.run_until([this] { return !link_ || link_->is_drained(); }, drain_patience);
    return {};
  }

 private:
  // Dials every address at once. The first link stays, and the others only show what can be reached.
  Result<> find_pool() {
    for (size_t index = 0; index < tries_.size(); ++index) {
      const Address address{invitation_.addresses(index), static_cast<uint16_t>(invitation_.port())};
      tries_[index].dialling = dial(loop_, tls_, address, [=, this](Result<std::unique_ptr<Link>> link) {
        tries_[index].outcome = link.transform([](const auto&) {});
        if (link && pool_.host.empty()) {
          pool_ = address;
          adopt(*std::move(link));
        }
        report();
      });
    }
    loop_.run_until([this] { return !pool_.host.empty() || std::ranges::none_of(tries_, &Try::is_pending); });
    if (pool_.host.empty()) return explain_isolation();
    const auto has_best = [this] {
      return std::none_of(tries_.begin(), std::ranges::find_if(tries_, &Try::succeeded), std::mem_fn(&Try::is_pending));
    };
    loop_.run_until(has_best, better_address_patience);
    introduced_ = true;
    report();
    return {};
  }

  Failure explain_isolation() const {
    std::vector<std::string> faults;
    faults.reserve(tries_.size());
    for (const Try& failed : tries_) faults.push_back(failed.outcome->error().message);
    return fail(fmt("no address of the coordinator's host answers: {}", join(faults, "; ")),
                "The hosts must reach one another on any port. Check their firewalls, or leave this host out.");
  }

  void adopt(std::unique_ptr<Link> link) {
    link_ = std::move(link);
    link_->start({.received = [this](const std::string& bytes) { receive(bytes); },
                  .drained = [] {},
                  .closed = [this] { mend(); }});
  }

  void receive(const std::string& bytes) {
    ToStandby orders;
    if (!orders.ParseFromString(bytes)) return;
    lease_.reset();
    if (!orders.address().empty()) pool_.host = orders.address();
    if (orders.closed()) ending_.emplace();
    if (!ending_ && !leaving_) agents_.obey(orders);
  }

  void mend() {
    link_.reset();
    if (!lease_) {
      lease_ = loop_.after(
          lease, [this] { ending_ = fail(fmt("no word from the coordinator for {}", format_duration(lease))); });
    }
    redialling_ = dial(loop_, tls_, pool_, [this](Result<std::unique_ptr<Link>> link) {
      if (link) {
        adopt(*std::move(link));
        report();
      } else if (link.error().message.ends_with(std::generic_category().message(ECONNREFUSED))) {
        ending_ = fail("the coordinator has gone");
      } else {
        redialling_ = loop_.after(redial_pause, [this] { mend(); });
      }
    });
  }

  void report() {
    if (!link_ || !introduced_) return;
    ToPool report;
    report.set_number(invitation_.number());
    report.set_host(host_name());
    for (size_t index = 0; index < tries_.size(); ++index) {
      if (tries_[index].succeeded()) report.add_reached(invitation_.addresses(index));
    }
    report.set_still_dialling(std::ranges::any_of(tries_, &Try::is_pending));
    report.set_leaving(leaving_);
    agents_.describe_ended(report);
    link_->send(report.SerializeAsString());
  }

  const Invitation& invitation_;
  Loop loop_;
  Tls tls_{invitation_.key()};
  std::vector<Try> tries_ = std::vector<Try>(invitation_.addresses_size());
  Address pool_;
  std::unique_ptr<Link> link_;
  Loop::Watch redialling_;
  Loop::Watch lease_;
  bool introduced_ = false;
  bool leaving_ = false;
  std::optional<Result<>> ending_;
  Agents agents_;  // Destroyed before the link, whose end tells the pool that they are gone.
};

}  // namespace

Result<> stand_by(const Invitation& invitation, std::string_view engine, const std::function<void()>& linked) {
  return Standby(invitation, engine).run(linked);
}

}  // namespace muster::standby
