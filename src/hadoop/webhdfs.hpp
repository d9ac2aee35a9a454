#pragma once

#include <string>
#include <vector>

#include "hadoop/server_set.hpp"
#include "hadoop/webhdfs_reply.hpp"

namespace muster::hadoop {

// HDFS over its REST interface. Paths are absolute, and what it creates is for the owner alone. Any thread may use it.
class WebHdfs {
 public:
  enum class Existing {
    replace,  // The file's time may still change just after it is published.
    keep,
  };

  // `patience` bounds each read and write, and the wait for a NameNode to become active.
  WebHdfs(std::vector<Address> name_nodes, std::string user, Duration patience);

  // These three are `absent` for a missing path.
  Result<Store::Entry> status(const std::string& path);
  Result<std::vector<Store::Entry>> list(const std::string& folder);
  Result<std::string> read(const std::string& path, std::optional<Store::Range> range);

  // Writes under a temporary name and renames. Missing folders take the permissions of the nearest that exists.
  Result<> publish(const std::string& path, std::string_view data, Existing existing);

  Result<> make_folder(const std::string& path);
  Result<> remove(const std::string& path);

  // Whether files could be made in the folder, which need not exist yet.
  Result<> check_writable(const std::string& folder);

  size_t active_name_node() const { return name_nodes_.active(); }

 private:
  struct Operation {
    std::string method;
    std::string path;
    std::string query;  // From the operation's name on.
  };

  using Visit = std::function<Result<std::string>(const Redirect&)>;

  Result<HttpResponse> ask(const Operation& operation);
  Result<std::string> transfer(const Operation& operation, const Visit& visit);

  ServerSet name_nodes_;
  std::string user_;
  Duration patience_;
};

}  // namespace muster::hadoop
