#include "engine/yarn/container.hpp"

#include <algorithm>

#include "base/environment.hpp"
#include "hadoop/credentials.hpp"

namespace muster::yarn {
namespace {

constexpr auto token_file_variable = "HADOOP_TOKEN_FILE_LOCATION";
constexpr auto ticket_alias = "muster.ticket";
constexpr auto binary_alias = "muster.binary";

void add_secret(hadoop::Credentials& credentials, const char* alias, std::string secret) {
  auto& entry = *credentials.add_secrets();
  entry.set_alias(alias);
  entry.set_secret(std::move(secret));
}

Result<std::string> secret_of(const hadoop::Credentials& credentials, std::string_view alias) {
  const auto found = std::ranges::find(credentials.secrets(), alias, &hadoop::Credentials::Entry::alias);
  if (found == credentials.secrets().end()) return fail(fmt("the container's credentials lack `{}`", alias));
  return found->secret();
}

Result<Inheritance> take_token_file() {
  const auto path = variable(token_file_variable);
  if (!path) {
    return fail_usage(fmt("this is not a YARN container: {} is not set", token_file_variable),
                      "Start jobs with `muster run --on yarn`.");
  }
  Inheritance found = TRY(read_inheritance(TRY(read_file(*path))));
  TRY(remove_tree(*path));
  return found;
}

}  // namespace

LaunchContext make_launch_context(std::string_view verb, const LocalResource& binary, std::string_view ticket) {
  hadoop::Credentials credentials;
  add_secret(credentials, ticket_alias, std::string(ticket));
  add_secret(credentials, binary_alias, binary.SerializeAsString());
  LaunchContext launch;
  launch.set_credentials(hadoop::encode_credentials(credentials));
  auto& file = *launch.add_files();
  file.set_name("muster");
  *file.mutable_source() = binary;
  launch.add_command(fmt("exec ./muster {} yarn 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr", verb));
  return launch;
}

Result<Inheritance> read_inheritance(std::string_view credentials) {
  const auto decoded = TRY(hadoop::decode_credentials(credentials));
  Inheritance found{.ticket = TRY(secret_of(decoded, ticket_alias))};
  if (!found.binary.ParseFromString(TRY(secret_of(decoded, binary_alias))))
    return fail("the container's credentials are damaged");
  for (const auto& entry : decoded.tokens()) {
    if (entry.token().kind() == "YARN_AM_RM_TOKEN") found.master_token = entry.token();
  }
  return found;
}

Result<Inheritance> inheritance() {
  static const Result<Inheritance> found = take_token_file();
  return found;
}

Result<Arrival> arrive() {
  std::string ticket = TRY(inheritance()).ticket;
  // YARN starts us in the container's own folder, and removes that afterwards.
  std::error_code error;
  Path scratch = std::filesystem::absolute("scratch", error);
  if (error) return fail_errno("find", "the container's folder", error.value());
  return Arrival{
      .ticket = std::move(ticket), .scratch = std::move(scratch), .private_variables = {token_file_variable}};
}

}  // namespace muster::yarn
