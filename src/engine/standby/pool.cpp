// The shell around the ledger. All of it but `open` and `close` runs on the pool's own thread.
#include <algorithm>
#include <list>
#include <thread>

#include "base/crypto.hpp"
#include "engine/standby/ledger.hpp"
#include "engine/standby/standby.hpp"
#include "wire/link.hpp"

namespace muster::standby {
namespace {

using namespace std::chrono_literals;

constexpr Duration absence = 60s;           // Longer than a standby's lease.
constexpr Duration farewell_patience = 2s;  // A standby that misses the farewell finds the port closed.

struct Peer {
  std::unique_ptr<Link> link;
  std::optional<uint32_t> number;
};

class LedgerPool final : public StandbyPool {
 public:
  LedgerPool(Job job, PoolOptions options) : job_(std::move(job)), options_(std::move(options)) {}
  ~LedgerPool() override { finish(); }

  Result<std::string> open(uint16_t port, Events events) override {
    Terms terms = options_.terms;
    if (terms.recruit) {
      terms.recruit = [this](uint32_t number) {
        await(number, options_.arrival_patience);
        options_.terms.recruit(number);
      };
    }
    ledger_.emplace(job_, options_.roll, options_.addresses, std::move(events), std::move(terms));
    Invitation invitation;
    invitation.set_key(random_bytes(job_key_size));
    listener_ = TRY(listen(loop_, Tls(invitation.key()),
                           {.loopback_only = false,
                            .linked = [this](auto link) { admit(std::move(link)); },
                            .answer = [](const HttpRequest&) { return HttpResponse{.status = 404}; }}));
    invitation.set_port(listener_.port);
    invitation.mutable_addresses()->Assign(options_.addresses.begin(), options_.addresses.end());
    TRY(options_.invite(port, invitation));
    for (int number = 0; number < options_.roll.posts_size(); ++number) await(number, options_.arrival_patience);
    thread_ = std::jthread([this] {
      loop_.run_until([this] { return closed_; });
      loop_.run_until([this] { return peers_.empty(); }, farewell_patience);
      listener_ = {};
      peers_.clear();
    });
    // Each agent learns the true one from its standby.
    return "127.0.0.1";
  }

  void request(AllocationId id, const Resources& resources, std::string ticket) override {
    change([=, this] { ledger_->request(id, resources, ticket); });
  }

  void release(AllocationId id) override {
    change([=, this] { ledger_->release(id); });
  }

  void write_off(uint32_t number, Error reason) override {
    change([=, this] { ledger_->write_off(number, reason); });
  }

  Result<> close(Ending /*ending*/, const std::string& /*summary*/) override {
    finish();
    return {};
  }

 private:
  void finish() {
    if (!thread_.joinable()) return;
    change([this] { closed_ = true; });
    thread_.join();
  }

  void change(Loop::Callback action) {
    loop_.post([this, action = std::move(action)] {
      action();
      announce();
    });
  }

  // Once for all the changes that are already in the queue.
  void announce() {
    if (std::exchange(announcing_, true)) return;
    loop_.post([this] {
      announcing_ = false;
      for (const Peer& peer : peers_) {
        if (!peer.number) continue;
        ToStandby orders = ledger_->orders(*peer.number);
        orders.set_closed(closed_);
        peer.link->send(orders.SerializeAsString());
      }
    });
  }

  void await(uint32_t number, Duration patience) {
    deadlines_[number] = loop_.after(patience, [=, this] {
      ledger_->give_up(number, patience);
      announce();
    });
  }

  void admit(std::unique_ptr<Link> link) {
    Peer& peer = peers_.emplace_back(std::move(link));
    peer.link->start({.received = [this, &peer](const std::string& bytes) { receive(peer, bytes); },
                      .drained = [] {},
                      .closed = [this, &peer] { dismiss(peer); }});
  }

  void receive(Peer& peer, const std::string& bytes) {
    ToPool report;
    if (!report.ParseFromString(bytes) || !ledger_->hear(report)) {
      ToStandby farewell;
      farewell.set_closed(true);
      return peer.link->send(farewell.SerializeAsString());
    }
    // The standby may notice a broken link before we do.
    peers_.remove_if([&](const Peer& other) { return other.number == report.number() && &other != &peer; });
    peer.number = report.number();
    deadlines_.erase(report.number());
    announce();
  }

  void dismiss(const Peer& peer) {
    if (peer.number) {
      ledger_->part(*peer.number);
      await(*peer.number, absence);
    }
    peers_.remove_if([&](const Peer& other) { return &other == &peer; });
  }

  Job job_;
  PoolOptions options_;
  Loop loop_;
  std::optional<Ledger> ledger_;
  Listener listener_;
  std::list<Peer> peers_;
  std::map<uint32_t, Loop::Watch> deadlines_;
  bool announcing_ = false;
  bool closed_ = false;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<StandbyPool> make_pool(const Job& job, PoolOptions options) {
  return std::make_unique<LedgerPool>(job, std::move(options));
}

}  // namespace muster::standby
