#include "hadoop/webhdfs.hpp"

#include <algorithm>
#include <thread>

#include "base/text.hpp"
#include "hadoop/data_node.hpp"
#include "hadoop/remote_error.hpp"
#include "hadoop/webhdfs_reply.hpp"

namespace muster::hadoop {
namespace {

using namespace std::chrono_literals;

constexpr int transfer_attempts = 4;
constexpr Duration failover_poll = 250ms;

// A DataNode also relays the NameNode's refusals, which another would only repeat.
bool is_data_node_fault(const Error& error) {
  if (error.kind == Error::Kind::unreachable) return true;
  return error.kind == Error::Kind::failed && error.hint.empty() && !is_exception(error, "ParentNotDirectoryException");
}

template <class T>
Result<T> explained(Result<T> result, std::string_view action, const std::string& path) {
  if (result) return result;
  return fail_while(fmt("cannot {} {} in HDFS", action, path), std::move(result.error()));
}

constexpr auto discard = [](const auto& /*value*/) {};

}  // namespace

WebHdfs::WebHdfs(std::vector<Address> name_nodes, std::string user, Duration patience)
    : name_nodes_(std::move(name_nodes), patience), user_(std::move(user)), patience_(patience) {}

Result<HttpResponse> WebHdfs::ask(const Operation& operation) {
  const HttpRequest request{.method = operation.method,
                            .target = fmt("/webhdfs/v1{}?op={}&user.name={}", escape_for_url(operation.path),
                                          operation.query, escape_for_url(user_)),
                            .headers = {{forgery_guard, "1"}}};
  const auto deadline = std::chrono::steady_clock::now() + patience_;
  while (true) {
    HttpResponse response;
    const auto outcome = name_nodes_.run([&](Socket& socket) -> Result<> {
      response = TRY(http_exchange(socket, request));
      return check_reply(response, socket.peer());
    });
    if (outcome) return response;
    const bool failing_over = threw(outcome, "StandbyException") || threw(outcome, "RetriableException");
    if (!failing_over || std::chrono::steady_clock::now() > deadline) return Failure(outcome.error());
    std::this_thread::sleep_for(failover_poll);
  }
}

Result<std::string> WebHdfs::transfer(const Operation& operation, const Visit& visit) {
  std::vector<std::string> avoided;
  Error fault;
  for (int attempt = 0; attempt < transfer_attempts; ++attempt) {
    Operation first_step = operation;
    if (!avoided.empty()) first_step.query += "&excludedatanodes=" + escape_for_url(join(avoided, ","));
    const auto response = ask(first_step);
    if (!response && avoided.empty()) return Failure(response.error());
    if (!response) {
      avoided.clear();  // There is no other DataNode, so the same ones get a second chance.
      continue;
    }
    const Redirect redirect = TRY(parse_redirect(*response));
    auto data = visit(redirect);
    if (data || !is_data_node_fault(data.error())) return data;
    fault = std::move(data.error());
    avoided.push_back(redirect.server.host);
  }
  if (fault.hint.empty())
    fault.hint = "Check that the DataNodes are up, have space, and can be reached from here by name.";
  return Failure(std::move(fault));
}

Result<Store::Entry> WebHdfs::status(const std::string& path) {
  const auto entries = TRY(parse_statuses(TRY(explained(ask({"GET", path, "GETFILESTATUS"}), "look up", path)).body));
  if (entries.empty()) return fail(fmt("the NameNode gave no status for {}", path));
  return entries.front();
}

Result<std::vector<Store::Entry>> WebHdfs::list(const std::string& folder) {
  auto entries = TRY(parse_statuses(TRY(explained(ask({"GET", folder, "LISTSTATUS"}), "list", folder)).body));
  std::erase_if(entries, [](const Store::Entry& entry) { return entry.name.empty(); });  // A file lists itself.
  std::ranges::sort(entries, {}, &Store::Entry::name);
  return entries;
}

Result<std::string> WebHdfs::read(const std::string& path, std::optional<Store::Range> range) {
  std::string query = "OPEN";
  const auto as_long = [](uint64_t number) { return std::min<uint64_t>(number, INT64_MAX); };
  if (range) query += fmt("&offset={}&length={}", as_long(range->offset), as_long(range->length));
  auto data = transfer({"GET", path, query}, [&](const Redirect& to) { return download(to, patience_); });
  if (!data && range && !is_absent(data) && !is_unreachable(data)) {
    // HDFS takes an offset at or past the end for an error.
    if (const auto file = status(path); file && !file->is_folder && range->offset >= file->size) return "";
  }
  return explained(std::move(data), "read", path);
}

Result<> WebHdfs::publish(const std::string& path, std::string_view data, Existing existing) {
  const std::string temporary = temporary_name(path);
  const std::string rename = fmt("RENAME&destination={}&renameoptions={}", escape_for_url(path),
                                 existing == Existing::replace ? "OVERWRITE" : "NONE");
  // The NameNode learns the length once every replica is written. Closing the file then only sets its time, and often
  // takes 400 ms, because the DataNode sleeps that long if its first try comes too early.
  const auto is_stored = [&] {
    if (existing == Existing::keep || data.empty()) return false;
    const auto file = status(temporary);
    return file && file->size == data.size();
  };
  const auto send = [&](const Redirect& to) {
    return upload(to, data, patience_, is_stored).transform([] { return std::string(); });
  };
  const auto outcome = transfer({"PUT", temporary, "CREATE&overwrite=true&permission=600"}, send)
                           .and_then([&](const std::string& /*reply*/) { return ask({"PUT", temporary, rename}); });
  if (outcome) return {};
  if (!is_unreachable(outcome)) std::ignore = remove(temporary);
  if (existing == Existing::keep && threw(outcome, "FileAlreadyExistsException")) return {};
  return explained(outcome.transform(discard), "write", path);
}

Result<> WebHdfs::make_folder(const std::string& path) {
  return explained(ask({"PUT", path, "MKDIRS&permission=700"}).transform(discard), "create", path);
}

Result<> WebHdfs::remove(const std::string& path) {
  return explained(ask({"DELETE", path, "DELETE&recursive=true"}).transform(discard), "remove", path);
}

Result<> WebHdfs::check_writable(const std::string& folder) {
  for (Path nearest = folder;; nearest = nearest.parent_path()) {
    const auto allowed = ask({"GET", nearest, "CHECKACCESS&fsaction=-wx"}).transform(discard);
    if (!is_absent(allowed) || !nearest.has_relative_path()) return explained(allowed, "write to", folder);
  }
}

}  // namespace muster::hadoop
