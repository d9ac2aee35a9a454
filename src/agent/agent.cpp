#include "agent/agent.hpp"

#include <unistd.h>

#include <csignal>
#include <thread>

#include "agent/event_files.hpp"
#include "agent/fitting.hpp"
#include "agent/guard.hpp"
#include "agent/mailbox.hpp"
#include "agent/network.hpp"
#include "agent/pending_packs.hpp"
#include "agent/slot_gpus.hpp"
#include "agent/task_group.hpp"
#include "agent/uplink.hpp"
#include "agent/usage_meter.hpp"
#include "agent/workspace.hpp"
#include "coordinator/diagnosis.hpp"
#include "job/frameworks.hpp"
#include "job/shared_disks.hpp"
#include "staging/job_files.hpp"
#include "staging/staging.hpp"

namespace muster {
namespace {

constexpr size_t framework_ports = 2;

// Brings its slot in line with the latest orders, and reports how far it has come.
class Agent {
 public:
  Agent(const Engine& engine, const Arrival& arrival, const Ticket& ticket, Address coordinator, Fd log_file)
      : engine_(engine),
        arrival_(arrival),
        coordinator_(std::move(coordinator)),
        tls_(ticket.key()),
        uplink_(loop_, tls_, coordinator_, ticket.allocation(), std::move(log_file),
                {.received = [this](const ToAgent& message) { receive(message); },
                 .expired = [this](Error error) { ending_ = std::move(error); }}) {}

  // Returns why it cannot go on.
  Error run() {
    const Loop::Callback end = [this] { ending_ = Error{"the agent was told to end"}; };
    const std::array watches{loop_.on_signal(SIGHUP, end),
                             loop_.on_signal(SIGTERM, arrival_.sigterm_warns ? [this] { take_warning(); } : end),
                             arrival_.sigterm_warns ? loop_.on_readable(STDIN_FILENO, end) : nullptr};
    loop_.run_until([this] { return ending_.has_value(); });
    return *ending_;
  }

 private:
  void take_warning() {
    evicted_ = true;
    if (tasks_) tasks_->count_as_asked();
    reconcile();
  }

  void receive(const ToAgent& message) {
    if (message.has_mail()) {
      if (const auto box = mailboxes_.find(message.mail().task()); box != mailboxes_.end()) {
        box->second.deliver(message.mail().body());
      }
    } else if (message.has_welcome() && gang_) {
      for (auto& [task, box] : mailboxes_) box.announce();
    } else if (message.has_welcome()) {
      attention_ = message.welcome().attention();
      job_ = message.welcome().job();
      slot_ = message.welcome().slot();
      gang_.emplace(job_);
      gpus_.emplace(loop_, job_, gang_->slots[slot_], arrival_, tasks_, [this] { reconcile(); });
      saved_before_ = message.welcome().saved_before();
      const bool in_reach = job_.staging().has_folder() &&
                            (arrival_.beside_staging || SharedDisks(job_, false).holds(job_.staging().folder()));
      staging_ = in_reach ? open_staging(job_.staging()) : open_staging(job_.staging(), coordinator_, tls_);
      if (job_.layout() == Job::IN_PLACE) prepare({});
    } else if (message.has_shipment()) {
      pending_.update(message.shipment());
      prepare(message.shipment());
    } else if (message.has_orders()) {
      orders_ = message.orders();
      reconcile();
    }
  }

  void reconcile() {
    if (report_.attempt() != orders_.attempt()) {
      meter_.reset();
      tasks_.reset();
      mailboxes_.clear();
      report_.Clear();
      report_.set_attempt(orders_.attempt());
    }
    const Orders::Goal goal = orders_.goal();
    tend_gpus();
    if (goal <= Orders::RUN && report_.stage() == Report::PREPARING && workspace_ && gpus_->is_ready())
      check(get_ready());
    if (goal == Orders::RUN && report_.stage() == Report::READY) start_tasks();
    if (goal == Orders::STOP && tasks_) tasks_->ask_to_stop();
    if (goal == Orders::KILL && tasks_) tasks_->kill();
    if (tasks_ ? tasks_->is_empty() : goal >= Orders::STOP)
      report_.set_stage(std::max(report_.stage(), Report::STOPPED));
    if (goal == Orders::SAVE) save();
    if (trouble_) *report_.mutable_trouble() = cause_from(*trouble_);
    report_.set_evicted(evicted_);
    uplink_.report(report_);
  }

  void tend_gpus() {
    if (!gpus_) return;
    if (std::exchange(gpu_round_, orders_.gpu_round()) != orders_.gpu_round() && gpus_->yield()) {
      report_.set_stage(Report::PREPARING);
      report_.clear_ports();
    }
    if (orders_.goal() == Orders::SAVE) gpus_->release();
    if (gpus_->trouble()) trouble_ = gpus_->trouble();
    report_.set_gpu_round(gpu_round_);
    gpus_->describe(report_);
  }

  template <class T>
  bool check(const Result<T>& result) {
    if (!result && result.error().kind != Error::Kind::cancelled) trouble_ = result.error();
    return result.has_value();
  }

  void prepare(const Shipment& shipment) {
    if (fetcher_.joinable()) return;
    fetcher_ = std::jthread([this, shipment](const std::stop_token& stop) {
      const Supply supply{staging_.get(), [&](const std::string& pack) { return pending_.await(pack, stop); }, stop};
      auto prepared =
          std::make_shared<Result<Workspace>>(prepare_workspace(job_, shipment, saved_before_, supply, arrival_));
      loop_.post([this, prepared] {
        if (!saver_.joinable() && check(*prepared)) workspace_ = *std::move(*prepared);
        reconcile();
      });
    });
  }

  Result<> get_ready() {
    // New ports for each attempt: the old ones may linger, and a stale peer may still dial them.
    ports_ = TRY(reserve_ports(gang_->slots[slot_].tasks.size() + framework_ports, arrival_.ports));
    for (const auto& port : ports_) report_.add_ports(port.number);
    report_.set_stage(Report::READY);
    return {};
  }

  void start_tasks() {
    report_.set_stage(Report::RUNNING);
    const auto exited = [this](const TaskExit& exit) {
      *report_.add_exits() = judge_fit(job_, gang_->tasks[exit.task()], arrival_.scratch, exit);
      if (events_ && tasks_->is_empty()) events_->send_news();
      reconcile();
    };
    const auto wrote = [this](const Log& log) { keep(log); };
    if (job_.sends_events() && !events_) events_.emplace(loop_, workspace_->command.folder, wrote);
    tasks_.emplace(loop_, TaskGroup::Handlers{.wrote = wrote, .exited = exited});
    meter_.emplace(loop_, *tasks_, report_, wrote);
    const Attempt attempt{job_, *gang_, orders_.attempt(), orders_.wiring(),
                          orders_.has_wiring() ? interface_of(orders_.wiring().hosts(slot_)) : ""};
    for (const uint32_t task : gang_->slots[slot_].tasks) {
      Command command = workspace_->command;
      command.variables = task_variables(attempt, task, *std::move(command.variables));
      gpus_->show_to(task, *command.variables);
      const auto input = attention_ == UNATTENDED ? Fd() : open_mailbox(task);
      if (!check(input)) return;
      command.input = input->get();
      tasks_->start(task, std::move(command), engine_.enforces_memory ? 0 : gang_->tasks[task].resources.memory());
    }
  }

  Result<Fd> open_mailbox(uint32_t task) {
    const auto send = [this](Mail mail) { uplink_.mail(std::move(mail)); };
    return mailboxes_.try_emplace(task, loop_, task, send).first->second.open();
  }

  void keep(const Log& log) {
    if (!check(uplink_.log(log))) reconcile();
  }

  void save() {
    if (saver_.joinable()) return;
    fetcher_.request_stop();
    saver_ = std::jthread([this] {
      auto saved = workspace_ ? save_results(job_, *workspace_, *staging_) : std::nullopt;
      if (!saved) saved = fail_while("its files could not be saved", saved.error());
      loop_.post([this, saved = std::move(saved)] {
        if (check(saved) && *saved) *report_.mutable_results() = **saved;
        report_.set_stage(Report::SAVED);
        reconcile();
      });
    });
  }

  const Engine& engine_;
  const Arrival& arrival_;
  Address coordinator_;
  Loop loop_;
  Tls tls_;
  Uplink uplink_;
  std::optional<Error> ending_;

  Job job_;
  uint32_t slot_ = 0;
  Attention attention_ = UNATTENDED;
  BundleRef saved_before_;
  std::optional<Gang> gang_;
  std::unique_ptr<Store> staging_;
  PendingPacks pending_;
  std::optional<Workspace> workspace_;
  std::optional<Error> trouble_;
  bool evicted_ = false;

  Orders orders_;
  Report report_;
  std::vector<ReservedPort> ports_;
  std::optional<TaskGroup> tasks_;
  std::optional<UsageMeter> meter_;
  std::optional<EventFiles> events_;
  std::optional<SlotGpus> gpus_;
  uint32_t gpu_round_ = 0;
  std::map<uint32_t, Mailbox> mailboxes_;
  std::jthread fetcher_;
  std::jthread saver_;
};

}  // namespace

Result<int> run_agent(const Engine& engine, void (*complain)(const Error&)) {
  const Arrival arrival = TRY(engine.arrive());
  Ticket ticket;
  if (!ticket.ParseFromString(arrival.ticket)) return fail("the ticket is damaged");
  Address coordinator = TRY(Address::parse(ticket.coordinator()));
  if (!arrival.coordinator_host.empty()) coordinator.host = arrival.coordinator_host;
  return run_guarded(arrival.scratch, arrival.sigterm_warns, [&] {
    auto log_file = Spool::unnamed_file(arrival.scratch);
    if (!log_file) {
      complain(log_file.error());
      return exit_code::own_fault;
    }
    Agent agent(engine, arrival, ticket, coordinator, *std::move(log_file));
    complain(agent.run());
    // Its threads may be stuck on the network, so it is not taken apart.
    leave_nothing(arrival.scratch, exit_code::own_fault);
  });
}

}  // namespace muster
