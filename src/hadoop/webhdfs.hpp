#pragma once

#include <string>
#include <vector>

#include "hadoop/data_node.hpp"
#include "hadoop/identity.hpp"
#include "hadoop/server_set.hpp"
#include "hadoop/webhdfs_reply.hpp"

namespace muster::hadoop {

// HDFS over its REST interface. Paths are absolute. Any thread may use it.
class WebHdfs {
 public:
  enum class Existing {
    replace,  // The file's time may still change just after it is published.
    keep,
    refuse,
  };

  // `patience` bounds each read and write, and the wait for a NameNode to become active.
  WebHdfs(std::vector<Address> name_nodes, WebAccess access, Identity identity, Duration patience);
  ~WebHdfs();

  // These three are `absent` for a missing path.
  Result<Store::Entry> status(const std::string& path);
  Result<std::vector<Store::Entry>> list(const std::string& folder);
  Result<std::string> read(const std::string& path, std::optional<Store::Range> range);

  // Writes under a temporary name and renames. Missing folders take the permissions of the nearest that exists.
  Result<> publish(const std::string& path, const Body& body, Existing existing, mode_t mode = 0600);

  Result<> make_folder(const std::string& path, mode_t mode = 0700);
  Result<> rename(const std::string& path, const std::string& unused_path);
  Result<> remove(const std::string& path);

  Result<> check_readable(const std::string& path);

  // Whether files could be made in the folder, which need not exist yet.
  Result<> check_writable(const std::string& folder);

  // The user's, whose name HDFS may derive from a principal.
  Result<std::string> home_folder();

  // A delegation token that Hadoop's own clients will find and use. This needs Kerberos.
  Result<Token> issue_token(const std::string& renewer);

  size_t active_name_node() const { return name_nodes_.active(); }

 private:
  struct Operation {
    std::string method;
    std::string path;
    std::string query;  // From the operation's name on.
    std::string token;  // If set, it stands in for the identity.
  };

  using Visit = std::function<Result<std::string>(Socket&, const std::string& target)>;

  mode_t allowed(mode_t mode) const { return mode & ~(access_.umask() & 077); }
  Result<> secure(Socket& socket) const;
  Result<HttpRequest> make_request(const Operation& operation, const Address& server) const;
  Result<HttpResponse> ask_once(const Operation& operation);
  Result<HttpResponse> ask(const Operation& operation);
  Result<std::string> ask_for_text(const std::string& query, std::string_view pointer);
  Result<HttpResponse> ask_for_data_node(Operation operation);
  Result<std::string> transfer(const Operation& operation, const Visit& visit);

  WebAccess access_;
  Identity identity_;
  Duration patience_;
  ServerSet name_nodes_;
  std::mutex token_mutex_;
  std::string transfer_token_;
};

}  // namespace muster::hadoop
