#include "engine/yarn/launcher.hpp"

#include <thread>

#include "base/text.hpp"
#include "engine/yarn/binary.hpp"
#include "engine/yarn/container.hpp"
#include "engine/yarn/diagnostics.hpp"
#include "engine/yarn/records.hpp"
#include "engine/yarn/site.hpp"
#include "engine/yarn/submission.hpp"
#include "hadoop/rpc.hpp"

namespace muster::yarn {
namespace {

using namespace std::chrono_literals;

constexpr Duration client_patience = 10s;
constexpr Duration upload_patience = 90s;
constexpr Duration kill_patience = 30s;
constexpr Duration kill_poll = 20ms;

template <class T>
Result<T> from_server(std::string_view server, Result<T> result) {
  if (!hadoop::is_unreachable(result)) return result;
  Error error = std::move(result.error());
  if (error.hint.empty())
    error.hint =
        "Check that it is up, that this machine can reach it, and that HADOOP_CONF_DIR holds this cluster's files.";
  return fail_while(fmt("the {} does not answer", server), std::move(error));
}

Result<std::optional<std::string>> warn_of_virtual_memory(const hadoop::SiteConfig& config) {
  if (!TRY(config.get_flag("yarn.nodemanager.vmem-check-enabled"))) return std::nullopt;
  return fmt(
      "YARN kills a container whose virtual memory passes {} times its --memory, as TensorFlow's and CUDA's often "
      "does; "
      "the administrator can set yarn.nodemanager.vmem-check-enabled to false",
      TRY(config.get("yarn.nodemanager.vmem-pmem-ratio")));
}

// Each server in turn, from the active one on, so that nobody else waits for a dead one.
template <class Server>
std::vector<Server> active_first(std::vector<Server> servers, size_t active) {
  std::ranges::rotate(servers, servers.begin() + static_cast<ptrdiff_t>(active));
  return servers;
}

class YarnLauncher final : public Launcher {
 public:
  Result<Plan> prepare(Job& job) override {
    const Options options = TRY(parse_options(job));
    const Site& site = site_.emplace(TRY(Site::open(options)));
    const hadoop::SiteConfig& config = site.config();
    const auto managers = TRY(hadoop::find_resource_managers(config));
    auto root = TRY(hadoop::find_hdfs_folder(
        config, job.staging_folder().empty() ? fmt("/user/{}/.muster", site.facts().user()) : job.staging_folder()));

    Facts facts = site.facts();
    for (const auto& manager : managers) facts.add_resource_managers(manager.client.text());
    connect(facts, managers.size() > 1 ? client_patience : Duration());
    const auto hdfs = TRY(site.reach(root, client_patience));
    // Only HDFS knows which user a principal is.
    const bool is_at_home = site.has_kerberos() && job.staging_folder().empty();
    Survey survey = TRY(survey_cluster(*hdfs, root, is_at_home));
    survey.memory_step_mb =
        std::max(parse_number<int32_t>(TRY(config.get("yarn.scheduler.minimum-allocation-mb"))).value_or(1), 1);
    fill_defaults(job);
    Placing placing = TRY(place_job(job, options, survey));
    if (auto warning = TRY(warn_of_virtual_memory(config))) placing.warnings.push_back(*std::move(warning));
    if (auto warning = TRY(site.warn_of_token_life(job))) placing.warnings.push_back(*std::move(warning));

    facts.clear_resource_managers();
    for (const auto& manager : active_first(managers, manager_->active_server())) {
      facts.add_resource_managers(manager.client.text());
      facts.add_schedulers(manager.scheduler.text());
    }
    *facts.mutable_workers() = placing.workers;
    job.set_engine_facts(connected_for_ = facts.SerializeAsString());
    root.name_nodes = active_first(root.name_nodes, hdfs->active_name_node());
    *job.mutable_staging()->mutable_webhdfs() = TRY(site.describe(root));

    file_systems_ = {root};
    file_systems_.append_range(TRY(site.other_file_systems(options)));
    provisions_.clients = TRY(site.describe_clients());
    submission_ = make_submission(options, placing.master, provisions_.binary);
    return Plan{.request = render_request(submission_, job, facts),
                .warnings = std::move(placing.warnings),
                .carries_hdfs_tokens = true};
  }

  Result<Staging::WebHdfs> find_in_hdfs(const Job& job, const std::string& url) override {
    if (!site_) site_.emplace(TRY(Site::open(TRY(parse_options(job)))));
    return site_->describe(file_systems_.emplace_back(TRY(hadoop::find_hdfs_folder(site_->config(), url))));
  }

  // The binary goes past the store, whose puts would replace it.
  Result<std::string> submit(const Job& job, std::string_view ticket, Store& /*staging*/) override {
    if (!submission_.has_launch()) return fail("the job was not prepared");
    const hadoop::HdfsFolder& root = file_systems_.front();
    const auto hdfs = TRY(site_->reach(root, upload_patience));
    TRY(stage_binary(*hdfs, root.path, provisions_.binary));
    const Address renewer = TRY(Address::parse(TRY(facts_of(job)).resource_managers(0)));
    provisions_.tokens = TRY(site_->issue_tokens(file_systems_, renewer, client_patience));
    SubmitRequest request;
    Submission& submission = *request.mutable_submission() = submission_;
    *submission.mutable_id() = application_;
    *submission.mutable_launch() = make_launch_context("coordinator", provisions_, ticket);
    auto accepted = call<Empty>("submitApplication", request);
    if (!accepted) return fail_while("cannot submit the job", std::move(accepted.error()));
    outage_ = {};
    return application_name(application_);
  }

  Result<Whereabouts> locate(const Job& job, const std::string& handle) override {
    const auto reply = call<ReportReply>("getApplicationReport", TRY(address_to(job, handle)));
    if (is_absent(reply))
      return Whereabouts{.state = Whereabouts::State::gone, .reason = fmt("YARN no longer knows {}", handle)};
    if (!reply) return Failure(reply.error());
    return read_report(reply->report());
  }

  Result<> cancel(const Job& job, const std::string& handle) override {
    const ApplicationRequest request = TRY(address_to(job, handle));
    for (const auto deadline = std::chrono::steady_clock::now() + kill_patience;
         std::chrono::steady_clock::now() < deadline;) {
      auto killed = call<Progress>("forceKillApplication", request);
      if (is_absent(killed) || (killed && killed->done())) return {};
      if (!killed) return fail_while(fmt("cannot kill {}", handle), std::move(killed.error()));
      std::this_thread::sleep_for(kill_poll);
    }
    return fail(Error::Kind::unreachable, fmt("YARN has not finished killing {}", handle), "Try again shortly.");
  }

 private:
  void connect(const Facts& facts, Duration outage) {
    manager_.emplace("org.apache.hadoop.yarn.api.ApplicationClientProtocolPB",
                     hadoop::parse_addresses(facts.resource_managers()), identity_in(facts), facts.security(),
                     client_patience);
    outage_ = outage;
  }

  template <class Reply>
  Result<Reply> call(const std::string& method, const hadoop::Message& request) {
    return from_server("ResourceManager", manager_->call<Reply>(method, request, outage_));
  }

  // Everything is asked at once, so this takes one round trip.
  Result<Survey> survey_cluster(hadoop::WebHdfs& hdfs, hadoop::HdfsFolder& root, bool is_at_home) {
    QueueRequest all_queues;
    all_queues.set_name("root");
    all_queues.set_with_children(true);
    all_queues.set_recursive(true);
    NodesRequest running_nodes;
    running_nodes.add_states(NodesRequest::RUNNING);
    Result<NewApplication> application;
    Result<QueueReply> queues;
    Result<NodesReply> nodes;
    Result<LabelsReply> labels;
    Result<LocalResource> binary;
    {
      const std::jthread first([&] { application = call<NewApplication>("getNewApplication", Empty()); });
      const std::jthread second([&] { queues = call<QueueReply>("getQueueInfo", all_queues); });
      const std::jthread third([&] { nodes = call<NodesReply>("getClusterNodes", running_nodes); });
      const std::jthread fourth([&] { labels = call<LabelsReply>("getClusterNodeLabels", Empty()); });
      binary = from_server("NameNode", [&]() -> Result<LocalResource> {
        if (is_at_home) root.path = TRY(hdfs.home_folder()) + "/.muster";
        return find_binary(hdfs, root);
      }());
    }
    const NewApplication offer = TRY(application);
    application_ = offer.id();
    provisions_.binary = TRY(binary);
    return Survey{.maximum = offer.maximum(), .root = TRY(queues).queue(), .nodes = TRY(nodes), .labels = TRY(labels)};
  }

  Result<ApplicationRequest> address_to(const Job& job, const std::string& handle) {
    if (!manager_ || job.engine_facts() != connected_for_) {
      connect(TRY(facts_of(job)), {});
      connected_for_ = job.engine_facts();
    }
    ApplicationRequest request;
    *request.mutable_id() = TRY(parse_application_name(handle));
    return request;
  }

  std::optional<hadoop::RpcClient> manager_;
  std::string connected_for_;  // The facts that led to `manager_`.
  Duration outage_{};          // How long a submission waits for a failover. A follower does its own waiting.

  // From `prepare`, for `submit`.
  std::optional<Site> site_;
  std::vector<hadoop::HdfsFolder> file_systems_;  // The first is the staging folder.
  ApplicationId application_;
  Provisions provisions_;
  Submission submission_;
};

}  // namespace

std::unique_ptr<Launcher> make_launcher() { return std::make_unique<YarnLauncher>(); }

}  // namespace muster::yarn
