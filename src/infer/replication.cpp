#include "infer/replication.hpp"

#include <fnmatch.h>

#include "base/socket.hpp"
#include "base/text.hpp"
#include "infer/tensorflow.pb.h"

namespace muster::infer {
namespace {

constexpr size_t most_examples = 8;

// TensorFlow refuses a session whose cluster has the name that a server was started under.
constexpr auto session_job = "muster_session";

std::string task_device(size_t index) { return fmt("/job:{}/replica:0/task:{}", session_job, index); }

// A model's operations mostly lie in functions.
std::vector<tf::Node*> nodes_of(tf::Graph& graph) {
  std::vector<tf::Node*> nodes;
  for (tf::Node& node : *graph.mutable_nodes()) nodes.push_back(&node);
  for (int index = 0; index < graph.library().functions_size(); ++index) {
    for (tf::Node& node : *graph.mutable_library()->mutable_functions(index)->mutable_nodes()) nodes.push_back(&node);
  }
  return nodes;
}

// A variable stays with its replica, and only its value travels. A call stays so that its function is inlined.
bool can_move(const tf::Node& node) {
  const std::string& kind = node.operation();
  return !kind.contains("Var") && !kind.contains("Call") && !kind.contains("Table") && kind != "ResourceGather";
}

Result<> check_portable(const SavedModel& model) {
  constexpr auto hint = "Run it with between-graph replication and without --server.";
  if (model.needs_its_files) {
    return fail_usage("the model is initialised from its own files, which TensorFlow servers do not see", hint);
  }
  if (model.graph.size() > model::largest_message) return fail_usage("the model's graph is over 60M", hint);
  tf::Graph graph;
  if (!graph.ParseFromString(model.graph)) return fail_usage("the model's graph is damaged", "Export it again.");
  for (const tf::Node& node : graph.nodes()) {
    if (!node.operation().starts_with("Mutable")) continue;
    return fail_usage(fmt("the model's table `{}` cannot be copied to TensorFlow servers", node.name()), hint);
  }
  return {};
}

Failure no_match(const std::string& pattern, const std::vector<tf::Node*>& nodes) {
  std::vector<std::string> scopes;
  for (const tf::Node* node : nodes) {
    const size_t slash = node->name().rfind('/');
    const std::string scope = node->name().substr(0, slash) + "/*";
    const bool is_of_use = slash != std::string::npos && node->inputs_size() > 1;
    if (is_of_use && scopes.size() < most_examples && !std::ranges::contains(scopes, scope)) scopes.push_back(scope);
  }
  return fail_usage(fmt("--place: no node of the graph matches `{}`", pattern),
                    scopes.empty() ? "" : fmt("These do: {}.", join(scopes, ", ")));
}

}  // namespace

std::set<std::string> movable_nodes(const std::string& graph) {
  tf::Graph parsed;
  parsed.ParseFromString(graph);
  std::set<std::string> names;
  for (const tf::Node* node : nodes_of(parsed)) {
    if (can_move(*node)) names.insert(node->name());
  }
  return names;
}

std::optional<uint32_t> server_of(std::string_view device) {
  const std::string start = fmt("/job:{}/replica:0/task:", session_job);
  if (!device.starts_with(start)) return std::nullopt;
  device.remove_prefix(start.size());
  return parse_number<uint32_t>(device.substr(0, device.find('/')));
}

Result<Replication> Replication::make(const Wishes& wishes, const Gang& gang, const SavedModel& model,
                                      std::string folder, std::span<const Feed> feeds) {
  std::vector<std::string> tasks(gang.tasks.size());
  std::ranges::transform(gang.tasks, tasks.begin(), &Task::name);
  return make(wishes, std::move(tasks), model, std::move(folder), feeds);
}

Result<Replication> Replication::make(const Wishes& wishes, std::vector<std::string> tasks, const SavedModel& model,
                                      std::string folder, std::span<const Feed> feeds) {
  Replication made;
  made.in_graph_ = wishes.in_graph;
  made.tasks_ = tasks.size();
  made.devices_ = std::move(tasks);
  for (const std::string& server : wishes.servers) {
    const auto address = Address::parse(server.substr(server.starts_with("grpc://") ? 7 : 0));
    if (!address || address->port == 0) return fail_usage(fmt("--server: `{}` is not HOST:PORT", server));
    if (!std::ranges::contains(made.devices_, address->text())) made.devices_.push_back(address->text());
  }
  tf::Config config;
  // On the caller's thread, which spares a small model two hand-overs at each call.
  config.set_inter_op_threads(-1);
  config.set_allow_soft_placement(true);
  config.mutable_gpus()->set_allow_growth(true);
  made.common_ = {.folder = std::move(folder),
                  .tags = model.tags,
                  .preparation = feeds.front().preparation().graph,
                  .own_config = config.SerializeAsString(),
                  .initializer = model.initializer};
  for (const Feed& feed : feeds) made.common_.calls.push_back(feed.call());
  if (wishes.in_graph || !wishes.servers.empty()) {
    TRY(check_portable(model));
    made.graph_ = model.graph;
  }
  if (wishes.placements.empty()) return made;
  if (!wishes.in_graph) return fail_usage("--place needs one graph", "Add --replication in-graph.");
  TRY(made.place(wishes.placements));
  return made;
}

// "gpu", "cpu:0", "worker-1" or "worker-1/gpu:1". What it leaves out is the replica's own.
Result<std::string> Replication::device_name(const std::string& given) const {
  std::string name;
  for (const std::string& part : split(given, '/')) {
    const std::string kind = to_lower(part.substr(0, part.find(':')));
    const auto number = part.contains(':') ? parse_number<uint32_t>(part.substr(kind.size() + 1)) : 0;
    if (const auto found = std::ranges::find(devices_, part); found != devices_.end() && name.empty()) {
      name = task_device(found - devices_.begin());
    } else if ((kind == "cpu" || kind == "gpu") && number && !name.contains("/device:")) {
      name += fmt("/device:{}:{}", kind == "cpu" ? "CPU" : "GPU", *number);
    } else {
      name.clear();
      break;
    }
  }
  if (!name.empty()) return name;
  return fail_usage(
      fmt("--place: there is no device `{}`", given),
      fmt("Write cpu, gpu:N, one of {}, or both as in {}/gpu:0.", join(devices_, ", "), devices_.front()));
}

Result<> Replication::place(std::span<const std::string> placements) {
  tf::Graph graph;
  tf::Graph preparation;
  graph.ParseFromString(graph_);
  preparation.ParseFromString(common_.preparation);
  auto nodes = nodes_of(graph);
  nodes.append_range(nodes_of(preparation));
  for (const std::string& placement : placements) {
    const size_t equals = placement.rfind('=');
    if (equals == std::string::npos) return fail_usage(fmt("--place: `{}` is not PATTERN=DEVICE", placement));
    const std::string pattern = placement.substr(0, equals);
    const std::string device = TRY(device_name(placement.substr(equals + 1)));
    bool found = false;
    for (tf::Node* node : nodes) {
      if (::fnmatch(pattern.c_str(), node->name().c_str(), 0) != 0) continue;
      found = true;
      if (can_move(*node)) node->set_device(device);
    }
    if (!found) return no_match(pattern, nodes);
    // Within a function TensorFlow replaces a missing device in silence. Outside one it refuses.
    tf::Node& probe = *graph.add_nodes();
    probe.set_name(fmt("muster_place_{}", graph.nodes_size()));
    probe.set_operation("NoOp");
    probe.set_device(device);
  }
  graph_ = graph.SerializeAsString();
  common_.preparation = preparation.SerializeAsString();
  is_placed_ = true;
  return {};
}

std::vector<Replication::Session> Replication::sessions_of(uint32_t task,
                                                           std::span<const std::string> addresses) const {
  std::vector<Session> sessions;
  const auto add_on_servers = [&](uint32_t first_device, std::vector<std::string> servers) {
    model::Setup& setup = sessions.emplace_back(task, first_device, common_).setup;
    tf::Config config;
    // A device that was asked for by name is not to be replaced in silence.
    config.set_allow_soft_placement(!is_placed_);
    config.set_isolate_session_state(true);
    // A session may name its own cluster, whatever the servers were started as.
    tf::Cluster::Job& job = *config.mutable_cluster()->add_jobs();
    job.set_name(session_job);
    for (const std::string& server : servers) {
      tf::Cluster::Task& member = *job.add_tasks();
      member.set_index(setup.devices.size());
      member.set_address(server);
      setup.devices.push_back(task_device(member.index()));
    }
    setup.server = servers.front();
    setup.peers = std::move(servers);
    setup.server_config = config.SerializeAsString();
    setup.graph = graph_;
  };
  if (!in_graph_) sessions.emplace_back(task, task, common_);
  if (task != 0) return sessions;
  if (in_graph_) {
    std::vector<std::string> servers = devices_;
    std::ranges::copy(addresses, servers.begin());
    add_on_servers(0, std::move(servers));
  } else {
    for (uint32_t device = tasks_; device < devices_.size(); ++device) add_on_servers(device, {devices_[device]});
  }
  return sessions;
}

}  // namespace muster::infer
