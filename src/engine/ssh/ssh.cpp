#include "engine/ssh/ssh.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.hpp"
#include "engine/ssh/gateway.hpp"
#include "engine/ssh/launcher.hpp"
#include "engine/ssh/options.hpp"
#include "engine/standby/addresses.hpp"
#include "engine/standby/child.hpp"
#include "engine/standby/standby.hpp"

namespace muster::ssh {
namespace {

// The client starts the standbys at once, unless it has died.
constexpr Duration arrival_patience = std::chrono::seconds(30);

// The gateway reads our output to its end.
Result<> report_start(std::string_view words) {
  TRY(write_all(STDOUT_FILENO, words, "to the gateway"));
  ::dup2(TRY(open_file("/dev/null", O_WRONLY)).get(), STDOUT_FILENO);
  return {};
}

Result<> invite(uint16_t port, const standby::Invitation& invitation) {
  Opening opening;
  opening.set_port(port);
  *opening.mutable_invitation() = invitation;
  return report_start(opening.SerializeAsString());
}

Result<std::vector<std::string>> offered_addresses(const Facts& facts) {
  if (facts.roll().posts_size() == 1) return std::vector<std::string>{"127.0.0.1"};
  std::vector<std::string> addresses = standby::own_addresses();
  if (facts.subnet().empty()) return addresses;
  const auto subnet = TRY(standby::Subnet::parse(facts.subnet()));
  const std::string all = join(addresses, ", ");
  std::erase_if(addresses, [&](const std::string& address) { return !subnet.holds(address); });
  if (!addresses.empty()) return addresses;
  return fail(fmt("this host has no address in {}", facts.subnet()), fmt("Choose the `subnet` of one of: {}.", all));
}

Result<std::unique_ptr<Pool>> make_pool(const Job& job, const Arrival& /*arrival*/) {
  const Facts facts = facts_of(job);
  auto addresses = TRY(offered_addresses(facts));
  return standby::make_pool(job, {facts.roll(), std::move(addresses), arrival_patience, invite});
}

Result<Arrival> arrive() {
  Arrival arrival = TRY(standby::arrive());
  // They describe a login that is over.
  arrival.private_variables = {"SSH_AUTH_SOCK", "SSH_CLIENT", "SSH_CONNECTION", "OLDPWD"};
  return arrival;
}

Result<> serve(std::string_view role) {
  if (role == "gateway") return be_gateway();
  standby::Invitation invitation;
  if (role != "standby" || !invitation.ParseFromString(TRY(read_to_end(STDIN_FILENO, "the invitation")))) {
    return fail_usage("only Muster itself starts this command");
  }
  return standby::stand_by(invitation, ssh_engine.name, [] { std::ignore = report_start("linked"); });
}

}  // namespace
}  // namespace muster::ssh

const muster::Engine muster::ssh_engine{.name = "ssh",
                                        .remote = true,
                                        .enforces_memory = false,
                                        .make_launcher = ssh::make_launcher,
                                        .make_pool = ssh::make_pool,
                                        .arrive = ssh::arrive,
                                        .serve = ssh::serve};
