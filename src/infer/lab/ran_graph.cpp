#include "infer/lab/ran_graph.hpp"

#include <map>

#include "infer/lab/instruments.hpp"
#include "infer/replication.hpp"
#include "infer/tensorflow.pb.h"

namespace muster::infer {
namespace {

bool is_among(std::string_view operation, std::initializer_list<std::string_view> operations) {
  return std::ranges::contains(operations, operation);
}

bool sends(const tf::Node& node) { return is_among(node.operation(), {"_Send", "_HostSend"}); }
bool receives(const tf::Node& node) { return is_among(node.operation(), {"_Recv", "_HostRecv"}); }

const tf::Attribute::Value& attribute_of(const tf::Node& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes(), name, &tf::Attribute::name);
  return found == node.attributes().end() ? tf::Attribute::Value::default_instance() : found->value();
}

bool is_fed(const tf::Node& node) {
  return node.name().starts_with("_arg_") ? node.operation() == "_Arg"
                                          : receives(node) && attribute_of(node, "client_terminated").flag();
}

bool passes_on(const tf::Node& node) {
  return sends(node) || receives(node) ||
         is_among(node.operation(), {"Identity", "IdentityN", "_Retval", "PlaceholderWithDefault"});
}

bool is_shown(const tf::Node& node) {
  if (is_fed(node)) return true;
  return !passes_on(node) && !node.name().contains(clock_scope) &&
         !is_among(node.operation(), {"Const", "HostConst", "NoOp", "VarHandleOp", "VariableV2"});
}

// What a sender and its receiver have in common.
std::string channel_of(const tf::Node& node) { return attribute_of(node, "tensor_name").text(); }

// TensorFlow writes "_arg_NAME_0_1" or "_recv_NAME_0" for what is fed, and puts each call's name before what it
// inlines.
std::string own_name(const tf::Node& node) {
  std::string name = node.name();
  if (is_fed(node)) {
    for (int numbers = name.starts_with("_arg_") ? 2 : 1; numbers > 0; --numbers) name.erase(name.rfind('_'));
    name.erase(0, name.find('_', 1) + 1);
  }
  const size_t call = name.rfind("PartitionedCall");
  if (call != std::string::npos || name.starts_with("replica_")) {
    name.erase(0, name.find('/', call == std::string::npos ? 0 : call) + 1);
  }
  return name;
}

// One run's nodes, over all its devices.
class TracedRun {
 public:
  explicit TracedRun(const std::string& metadata) {
    parsed_.ParseFromString(metadata);
    for (const tf::Graph& part : parsed_.partitions()) {
      for (const tf::Node& node : part.nodes()) {
        by_name_[node.name()] = &node;
        if (sends(node)) senders_[channel_of(node)] = &node;
      }
    }
  }

  // Returns the nodes that give the prepared row. `given` are those that give what is fed.
  std::set<size_t> add_to(std::vector<RanNode>& nodes, const Trace& trace, const std::set<size_t>& given) {
    for (const auto& [name, node] : by_name_) {
      if (!is_shown(*node)) continue;
      places_[node] = nodes.size();
      const std::string& device = node->device();
      const size_t server = server_of(device).value_or(trace.servers.size());
      const size_t kind = device.rfind("device:");
      nodes.push_back({.name = own_name(*node),
                       .operation = is_fed(*node) ? "Placeholder" : node->operation(),
                       .copy = trace.copy,
                       .device = server < trace.servers.size() ? trace.servers[server] : trace.copy,
                       .processor = kind == std::string::npos ? "" : device.substr(device.find(':', kind) + 1)});
    }
    for (const auto& [node, place] : places_) nodes[place].inputs = is_fed(*node) ? given : sources_of(*node);
    for (const auto& [name, node] : by_name_) {
      const bool is_fetch = name.starts_with("_retval_") || name.starts_with("_send_");
      if (is_fetch && name.contains(model::prepared_node)) return sources_of(*node);
    }
    return {};
  }

 private:
  // The nearest nodes that are shown. A loop may lead back, so each is visited once.
  std::set<size_t> sources_of(const tf::Node& start) const {
    std::set<size_t> sources;
    std::set<const tf::Node*> seen;
    std::vector waiting{&start};
    const auto visit = [&](const std::map<std::string, const tf::Node*>& table, const std::string& key) {
      const auto found = table.find(key);
      if (found == table.end() || !seen.insert(found->second).second) return;
      if (const auto place = places_.find(found->second); place != places_.end()) {
        sources.insert(place->second);
      } else if (passes_on(*found->second)) {
        waiting.push_back(found->second);
      }
    };
    while (!waiting.empty()) {
      const tf::Node& node = *waiting.back();
      waiting.pop_back();
      if (receives(node)) visit(senders_, channel_of(node));
      // One that only orders the work starts with a caret, and so names no node.
      for (const std::string& input : node.inputs()) visit(by_name_, input.substr(0, input.find(':')));
    }
    return sources;
  }

  tf::RunMetadata parsed_;
  std::map<std::string, const tf::Node*> by_name_;
  std::map<std::string, const tf::Node*> senders_;
  std::map<const tf::Node*, size_t> places_;
};

}  // namespace

std::vector<RanNode> join_traces(std::span<const Trace> traces, const std::set<std::string>& movable) {
  std::vector<RanNode> nodes;
  for (const Trace& trace : traces) {
    std::set<size_t> prepared;
    for (const std::string& run : trace.runs) prepared = TracedRun(run).add_to(nodes, trace, prepared);
  }
  for (RanNode& node : nodes) node.is_movable = node.operation != "Placeholder" && movable.contains(node.name);
  return nodes;
}

}  // namespace muster::infer
