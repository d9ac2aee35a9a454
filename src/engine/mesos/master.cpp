#include "engine/mesos/master.hpp"

#include "base/crypto.hpp"
#include "base/https.hpp"
#include "base/text.hpp"
#include "engine/mesos/calls.hpp"
#include "engine/mesos/diagnostics.hpp"

namespace muster::mesos {
namespace {

using namespace std::chrono_literals;

constexpr auto scheduler_api = "/api/v1/scheduler";
constexpr Duration connect_patience = 5s;
constexpr Duration reply_patience = 15s;  // A large cluster's master answers one request at a time.
constexpr int missed_heartbeats = 5;
constexpr int most_redirects = 3;
constexpr size_t longest_quote = 300;

Result<std::string> authorities_for(const Facts& facts) {
  constexpr auto hint = "Name a file with the site's certificate authority in --engine-option ca-file=FILE.";
  const auto file = facts.ca_file().empty() ? system_authorities() : Path(facts.ca_file());
  if (!file) return fail_usage("this machine has no certificate authorities", hint);
  auto authorities = read_authorities(*file);
  return authorities ? authorities : fail_usage(authorities.error().message, hint);
}

// Mesos writes "//host:port/path"; its manual shows "host:port", and a proxy may add the scheme.
Result<Address> leader_in(std::string_view location) {
  if (const size_t slashes = location.find("//"); slashes != std::string_view::npos)
    location.remove_prefix(slashes + 2);
  return Address::parse(location.substr(0, location.find('/')));
}

}  // namespace

Result<Masters> Masters::of(const Facts& facts) {
  Masters masters;
  masters.facts_ = facts;
  for (const std::string& master : facts.masters()) masters.addresses_.push_back(TRY(Address::parse(master)));
  if (facts.https()) masters.authorities_ = TRY(authorities_for(facts));
  if (facts.credential_file().empty()) return masters;
  constexpr auto hint = R"(The file must hold `PRINCIPAL SECRET`, or {"principal": "...", "secret": "..."}.)";
  const auto text = read_file(facts.credential_file());
  if (!text) return fail_usage("the Mesos credential: " + text.error().message, hint);
  masters.credential_ = decode_credential(*text);
  if (!masters.credential_) return fail_usage(fmt("{} holds no Mesos credential", facts.credential_file()), hint);
  return masters;
}

Result<Socket> Masters::connect(const Address& master) const {
  Socket socket = TRY(Socket::connect(master, connect_patience));
  socket.set_patience(reply_patience);
  if (facts_.https()) TRY(start_https(socket, authorities_));
  return socket;
}

HttpRequest Masters::request(std::string method, std::string target, std::string_view body) const {
  // The master compares the type as text, so it may have no charset.
  HttpRequest request{std::move(method),
                      std::move(target),
                      {{"Content-Type", "application/json"}, {"Accept", "application/json"}},
                      body};
  if (credential_) {
    request.headers["Authorization"] = "Basic " + to_base64(credential_->principal + ":" + credential_->secret);
  }
  return request;
}

Failure Masters::refusal(const Address& master, const HttpResponse& reply) const {
  const std::string who = "the Mesos master at " + master.text();
  if (reply.status == 401 && credential_) {
    return fail(fmt("{} refused the secret of principal `{}`", who, credential_->principal),
                fmt("Correct the principal or the secret in {}.", facts_.credential_file()));
  }
  if (reply.status == 401) {
    return fail(
        who + " wants a credential",
        "Put `PRINCIPAL SECRET` in a file, and name it in MESOS_CREDENTIAL or --engine-option credential=FILE.");
  }
  const bool may_pass = reply.status == 307 || reply.status >= 500;
  const std::string_view said =
      trim(std::string_view(reply.body).substr(0, std::min(reply.body.find('\n'), longest_quote)));
  return fail(may_pass ? Error::Kind::unreachable : Error::Kind::failed,
              fmt("{} answered {}{}{}", who, reply.status, said.empty() ? "" : ": ", said));
}

// A GET changes nothing, and the master refuses the method only once it has checked the credential and that it leads.
Result<Socket> Masters::follow_redirects(Address master) const {
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    Socket socket = TRY(connect(master));
    HttpResponse reply = TRY(http_exchange(socket, request("GET", scheduler_api)));
    if (reply.status == 405) return socket;
    if (reply.status == 401 || reply.status == 403 || reply.status >= 500) return refusal(master, reply);
    const auto leader = leader_in(reply.headers["location"]);
    if (reply.status != 307 || !leader) {
      return fail(Error::Kind::unreachable,
                  fmt("{} is no Mesos master: it answered {} at {}", master.text(), reply.status, scheduler_api));
    }
    master = *leader;
  }
  return fail(Error::Kind::unreachable, fmt("{} redirects in a circle", master.text()));
}

Result<Socket> Masters::find_leader() const {
  std::vector<std::string> faults;
  for (const Address& master : addresses_) {
    auto leader = follow_redirects(master);
    if (leader || leader.error().kind != Error::Kind::unreachable) return leader;
    faults.push_back(leader.error().message);
  }
  return fail(Error::Kind::unreachable, "found no Mesos master that leads: " + join(faults, "; "),
              fmt("Check that one is running, and the addresses in MESOS_MASTER or --engine-option master.{}",
                  facts_.https() ? " A site's own certificate authority goes in --engine-option ca-file=FILE." : ""));
}

Result<std::string> Masters::read(const Address& leader, const std::string& page) const {
  Socket socket = TRY(connect(leader));
  HttpResponse reply = TRY(http_exchange(socket, request("GET", page)));
  if (reply.status != 200) return fail(fmt("the master answered {} at {}", reply.status, page));
  return std::move(reply.body);
}

Result<Subscription> Masters::subscribe(const Job& job, const std::string& framework) const {
  const Address leader = TRY(find_leader()).peer();
  const std::string call = encode_subscription(job, facts_, framework);
  Socket socket = TRY(connect(leader));
  RecordStream events = TRY(RecordStream::open(std::move(socket), request("POST", scheduler_api, call)));
  HttpResponse head = events.head();
  if (head.status != 200) return refusal(leader, head);
  const std::string record = TRY(events.next());
  const Event first = TRY(decode_event(record));
  if (const auto* refused = std::get_if<event::Refusal>(&first)) return Failure(explain(*refused));
  const auto* subscribed = std::get_if<event::Subscribed>(&first);
  if (subscribed == nullptr) return fail(Error::Kind::unreachable, "the Mesos master did not confirm the subscription");
  events.socket().set_patience(missed_heartbeats * subscribed->heartbeat_period);
  return Subscription{{leader, head.headers["mesos-stream-id"], subscribed->framework}, std::move(events)};
}

Result<> Masters::send(const Channel& channel, std::string_view call) const {
  HttpRequest post = request("POST", scheduler_api, call);
  post.headers["Mesos-Stream-Id"] = channel.stream_id;
  Socket socket = TRY(connect(channel.leader));
  const HttpResponse reply = TRY(http_exchange(socket, post));
  if (reply.status == 202) return {};
  Failure failure = refusal(channel.leader, reply);
  // Unless the call itself is at fault, the subscription has gone stale, and a new one tells why.
  if (!reply.body.starts_with("Failed to ")) failure.error().kind = Error::Kind::unreachable;
  return failure;
}

Result<> Masters::tear_down(const Job& job, const std::string& framework) const {
  auto subscription = subscribe(job, framework);
  if (is_absent(subscription)) return {};
  if (!subscription) return Failure(subscription.error());
  return send(subscription->channel, encode_call(call::Teardown{}, framework));
}

}  // namespace muster::mesos
