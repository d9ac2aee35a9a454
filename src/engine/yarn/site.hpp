#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/yarn/facts.pb.h"
#include "engine/yarn/options.hpp"
#include "hadoop/cluster.hpp"
#include "hadoop/webhdfs.hpp"

namespace muster::yarn {

// A cluster as its site files describe it, and the user's login there.
class Site {
 public:
  // Checks the user's Kerberos credentials, where they are needed. It contacts none of Hadoop's servers.
  static Result<Site> open(const Options& options);

  // For the other engines, whose sites may have HDFS and no YARN.
  static Result<Site> open_hdfs();

  const hadoop::SiteConfig& config() const { return config_; }
  bool has_kerberos() const { return facts_.has_kerberos(); }

  // Those that say who the user is and how RPC is secured.
  const Facts& facts() const { return facts_; }

  Result<Staging::WebHdfs> describe(const hadoop::HdfsFolder& folder) const;
  Result<std::unique_ptr<hadoop::WebHdfs>> reach(const hadoop::HdfsFolder& folder, Duration patience) const;

  // Those beside staging's that the job needs tokens for. YARN gathers its logs in the default one.
  Result<std::vector<hadoop::HdfsFolder>> other_file_systems(const Options& options) const;

  // A delegation token for each of the folders' file systems, which this ResourceManager may renew.
  Result<std::vector<hadoop::Token>> issue_tokens(const std::vector<hadoop::HdfsFolder>& folders,
                                                  const Address& manager, Duration patience) const;

  // For a job that may run for longer than a token lasts.
  Result<std::optional<std::string>> warn_of_token_life(const Job& job) const;

  Result<HdfsClients> describe_clients() const;

 private:
  explicit Site(hadoop::SiteConfig config) : config_(std::move(config)) {}

  static Result<Site> log_in(hadoop::SiteConfig config, const Options& options);

  Result<hadoop::WebAccess> access_to(const hadoop::HdfsFolder& folder) const;

  hadoop::SiteConfig config_;
  Facts facts_;
  hadoop::WebAccess web_;
};

// The client's.
hadoop::Identity identity_in(const Facts& facts);

}  // namespace muster::yarn
