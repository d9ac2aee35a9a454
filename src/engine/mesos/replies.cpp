#include "engine/mesos/replies.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cmath>

#include "base/socket.hpp"
#include "base/text.hpp"

namespace muster::mesos {
namespace {

namespace json = boost::json;
using namespace std::chrono_literals;

// A place in a document. What is missing, or of another type, reads as empty.
class Node {
 public:
  explicit Node(const json::value* value) : value_(value) {}

  Node operator[](std::string_view key) const {
    return Node(value_ != nullptr && value_->is_object() ? value_->get_object().if_contains(key) : nullptr);
  }
  explicit operator bool() const { return value_ != nullptr; }

  std::string text() const { return value_ != nullptr && value_->is_string() ? std::string(value_->get_string()) : ""; }
  std::string id() const { return (*this)["value"].text(); }
  double number() const { return value_ != nullptr && value_->is_number() ? value_->to_number<double>() : 0; }
  int64_t thousandths() const { return std::llround(number() * whole); }
  bool is_true() const { return value_ != nullptr && value_->is_bool() && value_->get_bool(); }
  std::string source() const { return json::serialize(*value_); }

  std::vector<Node> items() const {
    std::vector<Node> nodes;
    if (value_ == nullptr || !value_->is_array()) return nodes;
    for (const json::value& item : value_->get_array()) nodes.emplace_back(&item);
    return nodes;
  }

  std::vector<std::string> keys() const {
    std::vector<std::string> names;
    if (value_ == nullptr || !value_->is_object()) return names;
    for (const auto& member : value_->get_object()) names.emplace_back(member.key());
    return names;
  }

 private:
  const json::value* value_;
};

// Null if it is not JSON. Mesos passes on the bytes of host names and messages as they come.
json::value parse(std::string_view text) {
  json::error_code ignored;
  json::parse_options options;
  options.allow_invalid_utf8 = true;
  return json::parse(text, ignored, {}, options);
}

Resource resource_in(Node entry) {
  Resource resource{.name = entry["name"].text(),
                    .amount = entry["scalar"]["value"].thousandths(),
                    .reserved = !entry["reservations"].items().empty(),
                    .as_offered = entry.source()};
  for (const Node range : entry["ranges"]["range"].items()) {
    resource.ports.emplace_back(range["begin"].number(), range["end"].number());
  }
  return resource;
}

event::Offers offers_in(Node list) {
  event::Offers offered;
  for (const Node entry : list.items()) {
    Offer& offer = offered.offers.emplace_back(entry["id"].id(), entry["agent_id"].id(), entry["hostname"].text());
    for (const Node resource : entry["resources"].items()) offer.resources.push_back(resource_in(resource));
  }
  return offered;
}

Amounts amounts_in(Node sums, int64_t sign) {
  return {sign * sums["cpus"].thousandths(), sign * sums["mem"].thousandths(), sign * sums["gpus"].thousandths()};
}

}  // namespace

Result<Event> decode_event(std::string_view record) {
  const json::value document = parse(record);
  if (!document.is_object()) return fail(Error::Kind::unreachable, "the Mesos master sent an event that is not JSON");
  const std::string type = Node(&document)["type"].text();
  const Node details = Node(&document)[to_lower(type)];
  if (type == "SUBSCRIBED") {
    const Duration period(details["heartbeat_interval_seconds"].thousandths());
    return event::Subscribed{details["framework_id"].id(), period > 0s ? period : Duration(15s)};
  }
  if (type == "UPDATE") {
    const Node status = details["status"];
    return event::Update{{status["task_id"].id(), status["agent_id"].id()},
                         status["state"].text(),
                         status["reason"].text(),
                         status["message"].text(),
                         status["uuid"].text()};
  }
  if (type == "OFFERS") return offers_in(details["offers"]);
  if (type == "RESCIND") return event::Rescind{details["offer_id"].id()};
  if (type == "HEARTBEAT") return event::Heartbeat{};
  if (type == "ERROR") return event::Refusal{details["message"].text()};
  return event::Other{};
}

Result<std::vector<Agent>> decode_agents(std::string_view reply, std::string_view role) {
  const json::value document = parse(reply);
  const Node list = Node(&document)["slaves"];
  if (!list) return fail("its reply lists no agents");
  std::vector<Agent> agents;
  for (const Node entry : list.items()) {
    if (!entry["active"].is_true() || entry["deactivated"].is_true()) continue;
    const std::string process = entry["pid"].text();  // "slave(1)@ADDRESS:PORT"
    Agent& agent = agents.emplace_back(entry["hostname"].text(),
                                       Address::parse(process.substr(process.find('@') + 1)).value_or(Address{}).host,
                                       amounts_in(entry["resources"], 1));
    agent.has_gpus = agent.capacity.gpus > 0;
    // By subtraction, so that a reservation which we may not see counts as ours. A role inherits its ancestors'.
    const Node reserved = entry["reserved_resources"];
    for (const std::string& owner : reserved.keys()) {
      if (owner != role && !role.starts_with(owner + "/")) agent.capacity += amounts_in(reserved[owner], -1);
    }
  }
  return agents;
}

std::vector<std::string> decode_allowed_roles(std::string_view reply) {
  const json::value document = parse(reply);
  std::vector<std::string> roles = split(Node(&document)["flags"]["roles"].text(), ',');
  if (!roles.empty()) roles.emplace_back("*");
  return roles;
}

std::optional<Credential> decode_credential(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  text = trim(text.starts_with(byte_order_mark) ? text.substr(byte_order_mark.size()) : text);
  Credential credential;
  if (text.starts_with('{')) {
    const json::value document = parse(text);
    credential = {Node(&document)["principal"].text(), Node(&document)["secret"].text()};
  } else if (const size_t gap = text.find_first_of(" \t"); gap != std::string_view::npos && !text.contains('\n')) {
    credential = {std::string(text.substr(0, gap)), std::string(trim(text.substr(gap)))};
  }
  if (credential.principal.empty() || credential.secret.empty()) return std::nullopt;
  return credential;
}

}  // namespace muster::mesos
