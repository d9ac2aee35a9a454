#include "engine/yarn/site.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "hadoop/kerberos.hpp"
#include "hadoop/principals.hpp"
#include "hadoop/security.hpp"

namespace muster::yarn {

Result<Site> Site::open(const Options& options) {
  hadoop::SiteConfig config = TRY(hadoop::SiteConfig::discover(current_variables()));
  const hadoop::RpcSecurity security = TRY(hadoop::resource_manager_security(config));
  Site site = TRY(log_in(std::move(config), options));
  *site.facts_.mutable_security() = security;
  return site;
}

Result<Site> Site::open_hdfs() {
  hadoop::SiteConfig config = TRY(hadoop::SiteConfig::discover(current_variables(), "core-site.xml"));
  return log_in(std::move(config), {});
}

Result<Site> Site::log_in(hadoop::SiteConfig config, const Options& options) {
  Site site(std::move(config));
  site.web_ = TRY(hadoop::web_access(site.config_, options.authorities));
  if (!TRY(hadoop::demands_kerberos(site.config_))) {
    site.facts_.set_user(hadoop::hadoop_user());
    return site;
  }
  site.facts_.set_user(TRY(hadoop::kerberos_principal(options.login)));
  *site.facts_.mutable_kerberos() = *site.web_.mutable_kerberos() = options.login;
  return site;
}

Result<hadoop::WebAccess> Site::access_to(const hadoop::HdfsFolder& folder) const {
  hadoop::WebAccess access = web_;
  if (has_kerberos()) access.set_token_service(TRY(hadoop::token_service(config_, folder)));
  return access;
}

Result<Staging::WebHdfs> Site::describe(const hadoop::HdfsFolder& folder) const {
  Staging::WebHdfs place;
  for (const Address& node : folder.name_nodes) place.add_name_nodes(node.text());
  place.set_user(facts_.user());
  place.set_access(TRY(access_to(folder)).SerializeAsString());
  place.set_root(folder.path);
  return place;
}

Result<std::unique_ptr<hadoop::WebHdfs>> Site::reach(const hadoop::HdfsFolder& folder, Duration patience) const {
  return std::make_unique<hadoop::WebHdfs>(folder.name_nodes, TRY(access_to(folder)), identity_in(facts_), patience);
}

Result<std::vector<hadoop::HdfsFolder>> Site::other_file_systems(const Options& options) const {
  std::vector<hadoop::HdfsFolder> found;
  if (!has_kerberos()) return found;
  std::vector<std::string> urls = options.file_systems;
  if (const auto usual = TRY(config_.get("fs.defaultFS")); usual.starts_with("hdfs://")) urls.push_back(usual);
  for (const std::string& url : urls) found.push_back(TRY(hadoop::find_hdfs_folder(config_, url + "/user")));
  return found;
}

Result<std::vector<hadoop::Token>> Site::issue_tokens(const std::vector<hadoop::HdfsFolder>& folders,
                                                      const Address& manager, Duration patience) const {
  std::vector<hadoop::Token> tokens;
  if (!has_kerberos()) return tokens;
  const std::string renewer = hadoop::principal_on(facts_.security().server_principal(), manager.host);
  for (const auto& folder : folders) {
    const std::string service = TRY(hadoop::token_service(config_, folder));
    if (std::ranges::contains(tokens, service, &hadoop::Token::service)) continue;
    auto token = TRY(reach(folder, patience))->issue_token(renewer);
    if (!token) return fail_while("hdfs://" + folder.host, std::move(token.error()));
    tokens.push_back(*std::move(token));
  }
  return tokens;
}

Result<std::optional<std::string>> Site::warn_of_token_life(const Job& job) const {
  const auto life = parse_number<int64_t>(TRY(config_.get("dfs.namenode.delegation.token.max-lifetime")));
  if (!has_kerberos() || !life || job.time_limit_ms() <= *life) return std::nullopt;
  return fmt("HDFS tokens last {} here, so the job will be stopped before its --time is up",
             format_duration(Duration(*life)));
}

Result<HdfsClients> Site::describe_clients() const {
  HdfsClients clients;
  for (const auto& entry : split(TRY(config_.get("yarn.application.classpath")), ',')) clients.add_class_path(entry);
  if (!has_kerberos()) clients.set_user(facts_.user());
  return clients;
}

hadoop::Identity identity_in(const Facts& facts) {
  if (facts.has_kerberos()) return facts.kerberos();
  return hadoop::SimpleUser{facts.user()};
}

}  // namespace muster::yarn
