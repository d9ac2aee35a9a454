#include "staging/webhdfs_store.hpp"

#include <atomic>

#include "base/environment.hpp"
#include "hadoop/credentials.hpp"
#include "hadoop/webhdfs.hpp"

namespace muster {
namespace {

// Outlasts a NameNode's failover, and a DataNode's recovery of a broken pipeline.
constexpr Duration patience = std::chrono::seconds(90);

// As for any client of Hadoop, a token in the container's file comes before Kerberos. The nodes have nothing else.
hadoop::Identity identity_for(const hadoop::WebAccess& access, const std::string& user) {
  if (!access.has_kerberos()) return hadoop::SimpleUser{user};
  const std::string stored = read_file(variable(hadoop::token_file_variable).value_or("")).value_or("");
  const auto credentials = hadoop::decode_credentials(stored).value_or({});
  for (const auto& entry : credentials.tokens()) {
    const hadoop::Token& token = entry.token();
    if (token.kind() == hadoop::hdfs_token_kind && token.service() == access.token_service()) return token;
  }
  return access.kerberos();
}

class WebHdfsStore final : public Store {
 public:
  explicit WebHdfsStore(const Staging::WebHdfs& place) : hdfs_(reach_webhdfs(place)), root_(place.root()) {}

  Result<> put(const std::string& name, std::string_view data) override {
    const std::string path = TRY(path_of(name));
    // The folders below the root are made along with their files, and inherit its permissions.
    if (!root_made_) TRY(hdfs_->make_folder(root_));
    root_made_ = true;
    return hdfs_->publish(path, hadoop::Body::of(data), hadoop::WebHdfs::Existing::replace);
  }

  Result<std::string> get(const std::string& name, std::optional<Range> range) override {
    return hdfs_->read(TRY(path_of(name)), range);
  }

  Result<std::vector<Entry>> list(const std::string& folder) override {
    auto entries = hdfs_->list(TRY(path_of(folder)));
    if (is_absent(entries)) return {};
    return entries;
  }

  Result<> remove(const std::string& name) override { return hdfs_->remove(TRY(path_of(name))); }

  std::string location() const override { return "hdfs://" + root_.native(); }

 private:
  Result<std::string> path_of(const std::string& name) const {
    Path path = (root_ / name / "").lexically_normal().parent_path();
    if (!is_within(path, root_)) return fail(fmt("`{}` lies outside {}", name, location()));
    return path;
  }

  std::unique_ptr<hadoop::WebHdfs> hdfs_;
  Path root_;
  std::atomic<bool> root_made_ = false;
};

}  // namespace

std::unique_ptr<hadoop::WebHdfs> reach_webhdfs(const Staging::WebHdfs& place) {
  hadoop::WebAccess access;
  access.ParseFromString(place.access());
  return std::make_unique<hadoop::WebHdfs>(hadoop::parse_addresses(place.name_nodes()), access,
                                           identity_for(access, place.user()), patience);
}

std::unique_ptr<Store> open_webhdfs_store(const Staging::WebHdfs& place) {
  return std::make_unique<WebHdfsStore>(place);
}

}  // namespace muster
