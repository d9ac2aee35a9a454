#include "engine/yarn/container.hpp"

#include <algorithm>

#include "base/environment.hpp"
#include "engine/yarn/hdfs_clients.hpp"
#include "hadoop/credentials.hpp"

namespace muster::yarn {
namespace {

using hadoop::token_file_variable;

constexpr auto ticket_alias = "muster.ticket";
constexpr auto binary_alias = "muster.binary";
constexpr auto clients_alias = "muster.clients";

hadoop::Credentials credentials_with(const std::vector<hadoop::Token>& tokens) {
  hadoop::Credentials credentials;
  for (const hadoop::Token& token : tokens) {
    auto& entry = *credentials.add_tokens();
    entry.set_alias(token.service());
    *entry.mutable_token() = token;
  }
  return credentials;
}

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
  const auto& tokens = found.provisions.tokens;
  TRY(tokens.empty() ? remove_tree(*path) : publish_file(*path, hadoop::encode_credentials(credentials_with(tokens))));
  return found;
}

}  // namespace

LaunchContext make_launch_context(std::string_view verb, const Provisions& provisions, std::string_view ticket) {
  hadoop::Credentials credentials = credentials_with(provisions.tokens);
  add_secret(credentials, ticket_alias, std::string(ticket));
  add_secret(credentials, binary_alias, provisions.binary.SerializeAsString());
  add_secret(credentials, clients_alias, provisions.clients.SerializeAsString());
  LaunchContext launch;
  launch.set_credentials(hadoop::encode_credentials(credentials));
  auto& file = *launch.add_files();
  file.set_name("muster");
  *file.mutable_source() = provisions.binary;
  launch.add_command(fmt("exec ./muster {} yarn 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr", verb));
  return launch;
}

Result<Inheritance> read_inheritance(std::string_view credentials) {
  const auto decoded = TRY(hadoop::decode_credentials(credentials));
  Inheritance found{.ticket = TRY(secret_of(decoded, ticket_alias))};
  if (!found.provisions.binary.ParseFromString(TRY(secret_of(decoded, binary_alias))) ||
      !found.provisions.clients.ParseFromString(TRY(secret_of(decoded, clients_alias)))) {
    return fail("the container's credentials are damaged");
  }
  for (const auto& entry : decoded.tokens()) {
    if (entry.token().kind() == "YARN_AM_RM_TOKEN") found.master_token = entry.token();
    if (entry.token().kind() == hadoop::hdfs_token_kind) found.provisions.tokens.push_back(entry.token());
  }
  return found;
}

Result<Inheritance> inheritance() {
  static const Result<Inheritance> found = take_token_file();
  return found;
}

Result<Arrival> arrive() {
  Inheritance inherited = TRY(inheritance());
  for (const auto& [name, value] : hdfs_client_variables(inherited.provisions.clients, current_variables())) {
    ::setenv(name.c_str(), value.c_str(), 1);
  }
  // YARN starts us in the container's own folder, and removes that afterwards.
  std::error_code error;
  Path scratch = std::filesystem::absolute("scratch", error);
  if (error) return fail_errno("find", "the container's folder", error.value());
  Arrival arrival{.ticket = std::move(inherited.ticket), .scratch = std::move(scratch)};
  if (inherited.provisions.tokens.empty()) arrival.private_variables.emplace_back(token_file_variable);
  return arrival;
}

}  // namespace muster::yarn
