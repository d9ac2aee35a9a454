// The shell around the supervisor: it turns I/O into events, and actions into I/O.
#include "coordinator/coordinator.hpp"

#include <csignal>
#include <list>
#include <thread>

#include "base/parallel.hpp"
#include "coordinator/archivist.hpp"
#include "coordinator/supervisor.hpp"
#include "coordinator/switchboard.hpp"
#include "coordinator/viewer.hpp"
#include "staging/hdfs_files.hpp"
#include "staging/served_store.hpp"
#include "staging/staging.hpp"

namespace muster {
namespace {

using namespace std::chrono_literals;

constexpr Duration archive_period = 5s;
constexpr Duration shipment_period = 500ms;
constexpr Duration farewell_patience = 3s;  // A slower client reads the rest from staging.

struct Peer {
  std::unique_ptr<Link> link;
  std::optional<AllocationId> agent;
  std::optional<Viewer> viewer;
  bool uploads = false;
};

Pool::Ending ending_of(const Status& status) {
  if (status.phase() == Status::SUCCEEDED) return Pool::Ending::succeeded;
  return status.phase() == Status::STOPPED ? Pool::Ending::stopped : Pool::Ending::failed;
}

class Coordinator {
 public:
  Coordinator(Ticket ticket, std::unique_ptr<Pool> pool, Fd log_file)
      : ticket_(std::move(ticket)), pool_(std::move(pool)), spool_(std::move(log_file)) {}

  Result<> run(const Engine& engine, const Arrival& arrival) {
    if (arrival.earlier_runs > 0) TRY(resume(arrival.earlier_runs));
    Listener listener = TRY(listen(loop_, tls_,
                                   {.loopback_only = !engine.remote,
                                    .linked = [this](auto link) { admit(std::move(link)); },
                                    .answer = [this](const HttpRequest& request) { return answer(request); }}));
    const Loop::Watch terminated = loop_.on_signal(SIGTERM, [&] {
      handle(arrival.sigterm_warns ? Event(event::Evicted{pool_->notice()}) : event::StopAsked{.at_once = true});
    });
    address_ = {TRY(pool_->open(listener.port, pool_events())), listener.port};
    if (ticket_.attention() != UNATTENDED) switchboard_.await_client();
    handle(event::Tick{});
    {
      const std::jthread clerk([this](const std::stop_token& stop) { tend_staging(stop); });
      loop_.run_until([this] { return supervisor_.has_ended(); });
    }
    if (supervisor_.is_interrupted()) listener = {};
    return finish(arrival.scratch);
  }

 private:
  const Job& job() const { return ticket_.job(); }

  Result<> resume(uint32_t earlier_runs) {
    const Status before = TRY(recall(files_, earlier_runs, spool_));
    supervisor_ = Supervisor(job(), steady_time(), before, ticket_.attention());
    note(fmt("the cluster has started the job again, as attempt {}", supervisor_.orders().attempt()));
    return {};
  }

  HttpResponse answer(const HttpRequest& request) {
    return job().staging().has_folder() ? serve_store(*staging_, request) : HttpResponse{.status = 404};
  }

  Pool::Events pool_events() {
    const auto post = [this](Event event) { loop_.post([this, event = std::move(event)] { handle(event); }); };
    return {.granted = [=](AllocationId id, std::string host) { post(event::Granted{id, std::move(host)}); },
            .lost = [=](AllocationId id, Error reason) { post(event::Lost{id, std::move(reason)}); },
            .waiting = [=](std::string reason) { post(event::Waiting{std::move(reason)}); },
            .warned = [=](Error reason) { post(event::OutOfTime{std::move(reason)}); },
            .failed = [=](const Error& error) { post(event::Fault{cause_from(error)}); }};
  }

  // On its own thread. A client that has detached, or cannot reach us, leaves word in staging.
  void tend_staging(const std::stop_token& stop) {
    bool shipped = job().layout() == Job::IN_PLACE;
    do {
      shipped = shipped || fetch_shipment();
      if (files_.is_asked_to_stop()) loop_.post([this] { handle(event::StopAsked{}); });
      // What fails here is tried again, and reported at the end.
      std::ignore = archivist_.catch_up();
    } while (sleep_unless_stopped(shipped ? archive_period : shipment_period, stop));
  }

  bool fetch_shipment() {
    const auto shipment = files_.shipment();
    if (shipment) loop_.post([this, shipment = *shipment] { take_shipment(shipment); });
    return shipment.has_value();
  }

  // On its own thread, so that the links stay up. If it fails, the results are still in staging for a client to take.
  bool deliver(const Status& status, const Path& scratch) {
    if (!job().has_output_hdfs() || status.results().empty() || supervisor_.is_interrupted()) return false;
    for (const Peer& peer : peers_) {
      if (peer.agent) pool_->release(*peer.agent);
    }
    std::optional<Result<Merged>> outcome;
    const std::jthread courier([&] {
      auto merged = merge_into_hdfs(contributions_to(status), *staging_, job().output_hdfs(), scratch);
      loop_.post([&outcome, merged = std::move(merged)] { outcome = merged; });
    });
    loop_.run_until([&] { return outcome.has_value(); });
    if (!*outcome) note(fmt("the results stay in staging for now: {}", outcome->error().message));
    if (*outcome) std::ignore = files_.mark_fetched();
    return outcome->has_value();
  }

  Result<> finish(const Path& scratch) {
    Status status = supervisor_.status();
    status.set_delivered(deliver(status, scratch));
    status.set_ended_ms(unix_time().count());
    const auto recorded = archivist_.catch_up();
    if (!recorded) note(fmt("the log is not kept: {}", recorded.error().message));
    if (supervisor_.is_interrupted()) {
      // Only the engine knows whether this is the end, so clients go back to asking it.
      for (const Peer& peer : peers_) switchboard_.unplug(*peer.link);
      peers_.clear();
      TRY(files_.put_interruption(status));
      return pool_->close(Pool::Ending::interrupted, status.cause().message());
    }
    const auto published = files_.put_status(status);
    const auto closed = pool_->close(ending_of(status), status.cause().message());
    last_status_ = status;
    publish_status();
    loop_.run_until(
        [this] { return std::ranges::none_of(peers_, [](const Peer& peer) { return peer.viewer.has_value(); }); },
        farewell_patience);
    TRY(Result<>(published));
    return closed;
  }

  void handle(const Event& event) {
    if (supervisor_.has_ended()) return;
    const Duration now = steady_time();
    for (const Action& action : supervisor_.step(event, now))
      std::visit([this](const auto& what) { act(what); }, action);
    const auto deadline = supervisor_.next_deadline();
    alarm_ = deadline ? loop_.after(*deadline - now, [this] { handle(event::Tick{}); }) : nullptr;
    // The final status is held back until it is durable and the slots are given back.
    if (!supervisor_.has_ended()) take_status(supervisor_.status());
    publish_status();
  }

  void take_status(Status status) {
    if (status.phase() != last_status_.phase()) {
      Log log;
      Log::Turn& turn = *log.add_turns();
      turn.set_phase(status.phase());
      turn.set_at_ms(unix_time().count());
      std::ignore = spool_.append(log);
    }
    last_status_ = std::move(status);
  }

  void act(const action::Request& request) {
    Ticket ticket;
    ticket.set_key(ticket_.key());
    ticket.set_coordinator(address_.text());
    ticket.set_allocation(request.id);
    pool_->request(request.id, request.resources, ticket.SerializeAsString());
  }

  void act(const action::Release& release) {
    pool_->release(release.id);
    log_received_.erase(release.id);
  }

  void act(const action::Announce& /*announce*/) { tell_agents(orders()); }
  void act(const action::Note& noted) { note(noted.text); }

  void note(const std::string& text) {
    Log log;
    Log::Line& line = *log.add_lines();
    line.set_kind(Log::Line::NOTE);
    line.set_text(text);
    std::ignore = spool_.append(log);
  }

  ToAgent orders() const {
    ToAgent message;
    *message.mutable_orders() = supervisor_.orders();
    return message;
  }

  void tell_agents(const ToAgent& message) {
    const std::string bytes = message.SerializeAsString();
    for (Peer& peer : peers_) {
      if (peer.agent) peer.link->send(bytes);
    }
  }

  void publish_status() {
    for (Peer& peer : peers_) {
      if (peer.viewer) peer.viewer->show(last_status_);
    }
    feed_viewers();
  }

  void feed_viewers() {
    for (Peer& peer : peers_) {
      if (peer.viewer) peer.viewer->feed(spool_);
    }
  }

  void admit(std::unique_ptr<Link> link) {
    Peer& peer = peers_.emplace_back(std::move(link));
    peer.link->start({.received = [this, &peer](const std::string& message) { receive(peer, message); },
                      .drained =
                          [this, &peer] {
                            if (peer.viewer) peer.viewer->feed(spool_);
                          },
                      .closed = [this, &peer] { dismiss(peer); }});
  }

  void dismiss(Peer& peer) {
    const auto agent = peer.agent;
    const bool uploads = peer.uploads;
    switchboard_.unplug(*peer.link);
    peers_.remove_if([&](const Peer& other) { return &other == &peer; });
    if (agent) handle(event::Parted{*agent});
    if (uploads) handle(event::UploaderLeft{});
  }

  void receive(Peer& peer, const std::string& bytes) {
    ToCoordinator message;
    if (!message.ParseFromString(bytes)) return dismiss(peer);
    if (message.has_mail()) return switchboard_.pass(*peer.link, std::move(*message.mutable_mail()));
    if (message.has_agent_hello()) return welcome(peer, message.agent_hello());
    if (message.has_report() && peer.agent) return handle(event::Reported{*peer.agent, message.report()});
    if (message.has_log() && peer.agent) return take_log(*peer.agent, message.log());
    if (message.has_stop()) return handle(event::StopAsked{message.stop().at_once(), message.stop().satisfied()});
    if (message.has_abandon()) return handle(event::Fault{message.abandon()});
    if (message.has_shipment()) {
      peer.uploads = true;
      take_shipment(message.shipment());
    } else if (message.has_client_hello()) {
      peer.viewer.emplace(*peer.link, message.client_hello());
      peer.viewer->show(last_status_);
      peer.viewer->feed(spool_);
      if (message.client_hello().attends()) switchboard_.plug_client(*peer.link);
    }
  }

  void welcome(Peer& peer, const ToCoordinator::AgentHello& hello) {
    const AllocationId id = hello.allocation();
    const auto slot = supervisor_.slot_of(id);
    if (!slot) return dismiss(peer);
    // The agent may notice a broken link before we do.
    peers_.remove_if([&](const Peer& other) {
      const bool is_stale = other.agent == id && &other != &peer;
      if (is_stale) switchboard_.unplug(*other.link);
      return is_stale;
    });
    peer.agent = id;
    ToAgent message;
    *message.mutable_welcome()->mutable_job() = job();
    message.mutable_welcome()->set_slot(*slot);
    message.mutable_welcome()->set_attention(ticket_.attention());
    message.mutable_welcome()->set_log_offset(log_received_[id]);
    *message.mutable_welcome()->mutable_saved_before() = supervisor_.saved_before(*slot);
    peer.link->send(message.SerializeAsString());
    if (shipment_.has_shipment()) peer.link->send(shipment_.SerializeAsString());
    peer.link->send(orders().SerializeAsString());
    handle(event::Joined{id, hello.address(), hello.coordinator_address()});
  }

  void take_log(AllocationId agent, const LogStretch& stretch) {
    log_received_[agent] = stretch.offset() + stretch.frames().size();
    if (const auto kept = spool_.append_frames(stretch.frames()); !kept) {
      handle(event::Fault{cause_from(fail_while("the coordinator", kept.error()).error())});
    }
    feed_viewers();
  }

  void take_shipment(const Shipment& shipment) {
    if (shipped_) return;
    shipped_ = shipment.pending_packs().empty();
    *shipment_.mutable_shipment() = shipment;
    tell_agents(shipment_);
    handle(event::Shipped{shipped_});
  }

  Ticket ticket_;
  Loop loop_;
  std::unique_ptr<Pool> pool_;
  Spool spool_;
  Tls tls_{ticket_.key()};
  std::unique_ptr<Store> staging_ = open_staging(job().staging());
  JobFiles files_{*staging_, job().id()};
  Archivist archivist_{spool_, files_};
  Supervisor supervisor_{job(), steady_time(), {}, ticket_.attention()};
  Switchboard switchboard_{loop_, [this](const Error& error) { handle(event::Fault{cause_from(error)}); }};
  Address address_;
  Loop::Watch alarm_;
  std::list<Peer> peers_;
  std::map<AllocationId, uint64_t> log_received_;
  ToAgent shipment_;
  bool shipped_ = false;
  Status last_status_;
};

}  // namespace

Result<> run_coordinator(const Engine& engine) {
  const Arrival arrival = TRY(engine.arrive());
  Ticket ticket;
  if (!ticket.ParseFromString(arrival.ticket) || !ticket.has_job()) return fail("the ticket holds no job");
  Fd log_file = TRY(Spool::unnamed_file(arrival.scratch));
  // It can stay behind on NFS, while the file is open.
  std::ignore = remove_tree(arrival.scratch);
  auto pool = TRY(engine.make_pool(ticket.job(), arrival));
  return Coordinator(std::move(ticket), std::move(pool), std::move(log_file)).run(engine, arrival);
}

}  // namespace muster
