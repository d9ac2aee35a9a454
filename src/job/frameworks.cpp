#include "job/frameworks.hpp"

#include <algorithm>
#include <set>

#include "base/socket.hpp"
#include "base/text.hpp"

namespace muster {
namespace {

std::string address_of(const Wiring& wiring, uint32_t slot, uint32_t port) {
  return Address{wiring.hosts(slot), static_cast<uint16_t>(port)}.text();
}

// Role names and IP addresses need no escaping.
std::string tf_config(const Attempt& attempt, const Task& self) {
  std::map<std::string, std::vector<std::string>> addresses;
  for (uint32_t number = 0; const Task& task : attempt.gang.tasks) {
    const std::string address = address_of(attempt.wiring, task.slot, attempt.wiring.ports(number++));
    // The others would wait for an evaluator that is listed.
    if (task.role != role::evaluator) addresses[task.role].push_back(fmt("\"{}\"", address));
  }
  std::vector<std::string> roles;
  roles.reserve(addresses.size());
  for (const auto& [role, list] : addresses) roles.push_back(fmt(R"("{}":[{}])", role, join(list, ",")));
  return fmt(R"({{"cluster":{{{}}},"task":{{"type":"{}","index":{}}}}})", join(roles, ","), self.role, self.index);
}

// The tasks that train come first in the gang, so a task's position is its rank.
Variables rank_variables(const Attempt& attempt, uint32_t rank) {
  const Gang& gang = attempt.gang;
  const uint32_t slot = gang.tasks[rank].slot;
  const auto world = std::ranges::count_if(gang.tasks, &Task::trains);
  const auto siblings = std::ranges::count_if(gang.slots[slot].tasks, [&](uint32_t task) { return task < world; });
  using std::to_string;
  return {
      {"RANK", to_string(rank)},
      {"WORLD_SIZE", to_string(world)},
      {"LOCAL_RANK", to_string(rank - gang.slots[slot].tasks.front())},
      {"LOCAL_WORLD_SIZE", to_string(siblings)},
      {"GROUP_RANK", to_string(slot)},
      {"NODE_RANK", to_string(slot)},
      {"GROUP_WORLD_SIZE", to_string(gang.tasks[world - 1].slot + 1)},
      {"ROLE_NAME", "default"},
      {"ROLE_RANK", to_string(rank)},
      {"ROLE_WORLD_SIZE", to_string(world)},
      {"MASTER_ADDR", attempt.wiring.hosts(0)},
      {"MASTER_PORT", to_string(attempt.wiring.torch_port())},
      {"TORCHELASTIC_RUN_ID", attempt.job.id()},
      {"TORCHELASTIC_RESTART_COUNT", to_string(attempt.number - 1)},
      {"TORCHELASTIC_MAX_RESTARTS", to_string(attempt.job.max_restarts())},
      {"TORCHELASTIC_USE_AGENT_STORE", "False"},
      {"JAX_COORDINATOR_ADDRESS", address_of(attempt.wiring, 0, attempt.wiring.jax_port())},
      {"JAX_NUM_PROCESSES", to_string(world)},
      {"JAX_PROCESS_ID", to_string(rank)},
  };
}

Variables tuning_variables(const Attempt& attempt, const Task& task) {
  const std::string threads = std::to_string(task.resources.cpus());
  Variables tuning{
      {"PYTHONUNBUFFERED", "1"},
      {"GRPC_FAIL_FAST", "use_caller"},
      {"TORCH_NCCL_ASYNC_ERROR_HANDLING", "1"},
      {"OMP_NUM_THREADS", threads},
      {"MKL_NUM_THREADS", threads},
      {"OPENBLAS_NUM_THREADS", threads},
      {"TF_NUM_INTRAOP_THREADS", threads},
      // With one thread, an operation that waits for a peer would block all the others.
      {"TF_NUM_INTEROP_THREADS", std::to_string(std::max(task.resources.cpus(), 2U))},
  };
  if (!attempt.interface.empty()) {
    tuning["GLOO_SOCKET_IFNAME"] = attempt.interface;
    tuning["NCCL_SOCKET_IFNAME"] = "=" + attempt.interface;
  }
  return tuning;
}

// gRPC sends even its peers' traffic to a proxy, where it hangs.
void exempt_peers_from_proxy(const Wiring& wiring, Variables& variables) {
  const auto is_set = [&](const char* name) { return variables.contains(name); };
  if (std::ranges::none_of(std::array{"grpc_proxy", "https_proxy", "http_proxy"}, is_set)) return;
  const std::string peers = join(std::set(wiring.hosts().begin(), wiring.hosts().end()), ",");
  if (is_set("NO_PROXY")) variables.try_emplace("no_proxy", variables["NO_PROXY"]);
  std::string& exempt = variables[is_set("no_grpc_proxy") ? "no_grpc_proxy" : "no_proxy"];
  exempt += exempt.empty() ? peers : "," + peers;
}

}  // namespace

Variables task_variables(const Attempt& attempt, uint32_t task, Variables variables) {
  const Task& self = attempt.gang.tasks[task];
  const bool has_peers = !attempt.wiring.hosts().empty();
  Variables result = has_peers && self.trains() ? rank_variables(attempt, task) : Variables{};
  if (has_peers) result["TF_CONFIG"] = tf_config(attempt, self);
  result["MUSTER_JOB"] = attempt.job.id();
  result["MUSTER_ROLE"] = self.role;
  result["MUSTER_INDEX"] = std::to_string(self.index);
  result["MUSTER_ATTEMPT"] = std::to_string(attempt.number);
  // Merging never replaces, so the strongest comes first.
  result.merge(variables);
  result.merge(tuning_variables(attempt, self));
  exempt_peers_from_proxy(attempt.wiring, result);
  return result;
}

}  // namespace muster
