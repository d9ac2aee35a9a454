#include "hadoop/webhdfs.hpp"

#include <algorithm>
#include <thread>

#include "base/https.hpp"
#include "base/text.hpp"
#include "hadoop/credentials.hpp"
#include "hadoop/kerberos.hpp"
#include "hadoop/remote_error.hpp"
#include "hadoop/webhdfs_reply.hpp"

namespace muster::hadoop {
namespace {

using namespace std::chrono_literals;

constexpr int transfer_attempts = 4;
constexpr Duration failover_poll = 250ms;
constexpr std::string_view token_pointer = "/Token/urlString";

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

// These may be wrapped in an exception about the token.
bool is_failing_over(const Error& error) {
  return error.message.contains("StandbyException") || error.message.contains("RetriableException");
}

std::string rename_query(const std::string& destination, WebHdfs::Existing existing) {
  return fmt("RENAME&destination={}&renameoptions={}", escape_for_url(destination),
             existing == WebHdfs::Existing::replace ? "OVERWRITE" : "NONE");
}

constexpr auto discard = [](const auto& /*value*/) {};

}  // namespace

WebHdfs::WebHdfs(std::vector<Address> name_nodes, WebAccess access, Identity identity, Duration patience)
    : access_(std::move(access)),
      identity_(std::move(identity)),
      patience_(patience),
      name_nodes_(std::move(name_nodes), patience, [this](Connection& opened) { return secure(opened.socket); }) {}

WebHdfs::~WebHdfs() {
  if (!transfer_token_.empty()) std::ignore = ask_once({"PUT", "/", "CANCELDELEGATIONTOKEN&token=" + transfer_token_});
}

Result<> WebHdfs::secure(Socket& socket) const {
  if (!access_.has_authorities()) return {};
  auto secured = start_https(socket, access_.authorities());
  if (secured || !secured.error().message.contains("is not trusted")) return secured;
  const std::string& reason = secured.error().message;
  if (reason.ends_with("mismatch")) return fail(reason, "The site files must name the server as its certificate does.");
  if (reason.ends_with("expired") || reason.ends_with("not yet valid")) {
    return fail(reason, "Check this machine's clock; if it is right, the administrator must renew the certificate.");
  }
  return fail(fmt("{} (by {})", reason, access_.authorities_file()), std::string(authority_hint));
}

Result<HttpRequest> WebHdfs::make_request(const Operation& operation, const Address& server) const {
  HttpRequest request{.method = operation.method,
                      .target = fmt("/webhdfs/v1{}?op={}", escape_for_url(operation.path), operation.query),
                      .headers = {{forgery_guard, "1"}}};
  if (!operation.token.empty()) {
    request.target += "&delegation=" + operation.token;
  } else if (const auto* token = std::get_if<Token>(&identity_)) {
    request.target += "&delegation=" + token_as_text(*token);
  } else if (const auto* login = std::get_if<KerberosLogin>(&identity_)) {
    request.headers["Authorization"] = TRY(negotiate_header(*login, server.host));
  } else {
    request.target += "&user.name=" + escape_for_url(std::get<SimpleUser>(identity_).name);
  }
  return request;
}

Result<HttpResponse> WebHdfs::ask_once(const Operation& operation) {
  HttpResponse response;
  TRY(name_nodes_.run([&](Connection& connection) -> Result<> {
    Socket& socket = connection.socket;
    const HttpRequest request = TRY(make_request(operation, socket.peer()));
    response = TRY(http_exchange(socket, request));
    return check_reply(response, socket.peer());
  }));
  return response;
}

Result<HttpResponse> WebHdfs::ask(const Operation& operation) {
  const auto deadline = std::chrono::steady_clock::now() + patience_;
  while (true) {
    auto response = ask_once(operation);
    if (response || !is_failing_over(response.error()) || std::chrono::steady_clock::now() > deadline) return response;
    std::this_thread::sleep_for(failover_poll);
  }
}

Result<std::string> WebHdfs::ask_for_text(const std::string& query, std::string_view pointer) {
  return parse_text(TRY(ask({"GET", "/", query})).body, pointer);
}

// DataNodes take only tokens. Unless we bring one, the NameNode issues one for each transfer, and keeps it for a day.
Result<HttpResponse> WebHdfs::ask_for_data_node(Operation operation) {
  if (!std::holds_alternative<KerberosLogin>(identity_)) return ask(operation);
  for (bool first_try = true;; first_try = false) {
    std::unique_lock lock(token_mutex_);
    // There is none yet, or it has just been refused for its age.
    if (transfer_token_ == operation.token) transfer_token_ = TRY(ask_for_text("GETDELEGATIONTOKEN", token_pointer));
    operation.token = transfer_token_;
    lock.unlock();
    auto response = ask(operation);
    if (response || !first_try || !response.error().message.contains("InvalidToken")) return response;
  }
}

Result<std::string> WebHdfs::transfer(const Operation& operation, const Visit& visit) {
  std::vector<std::string> avoided;
  Error fault;
  for (int attempt = 0; attempt < transfer_attempts; ++attempt) {
    Operation first_step = operation;
    if (!avoided.empty()) first_step.query += "&excludedatanodes=" + escape_for_url(join(avoided, ","));
    const auto response = ask_for_data_node(first_step);
    if (!response && avoided.empty()) return Failure(response.error());
    if (!response) {
      avoided.clear();  // There is no other DataNode, so the same ones get a second chance.
      continue;
    }
    const Redirect redirect = TRY(parse_redirect(*response, access_.has_authorities()));
    auto data = connect_promptly(redirect.server, patience_).and_then([&](Socket socket) {
      return secure(socket).and_then([&] { return visit(socket, redirect.target); });
    });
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
  auto data = transfer({"GET", path, query}, download);
  if (!data && range && !is_absent(data) && !is_unreachable(data)) {
    // HDFS takes an offset at or past the end for an error.
    if (const auto file = status(path); file && !file->is_folder && range->offset >= file->size) return "";
  }
  return explained(std::move(data), "read", path);
}

Result<> WebHdfs::publish(const std::string& path, const Body& body, Existing existing, mode_t mode) {
  const std::string temporary = temporary_name(path);
  const std::string rename = rename_query(path, existing);
  // The NameNode learns the length once every replica is written. Closing the file then only sets its time, and often
  // takes 400 ms, because the DataNode sleeps that long if its first try comes too early.
  const auto is_stored = [&] {
    if (existing == Existing::keep || body.size == 0) return false;
    const auto file = status(temporary);
    return file && file->size == body.size;
  };
  const auto send = [&](Socket& socket, const std::string& target) {
    return upload(socket, target, body, patience_, is_stored).transform([] { return std::string(); });
  };
  const auto outcome = transfer({"PUT", temporary, fmt("CREATE&overwrite=true&permission={:o}", allowed(mode))}, send)
                           .and_then([&](const std::string& /*reply*/) { return ask({"PUT", temporary, rename}); });
  if (outcome) return {};
  if (is_absent(outcome)) {
    // A NameNode that failed over may have renamed it without replying.
    if (const auto file = status(path); file && file->size == body.size) return {};
  }
  if (!is_unreachable(outcome)) std::ignore = remove(temporary);
  if (existing == Existing::keep && threw(outcome, "FileAlreadyExistsException")) return {};
  return explained(outcome.transform(discard), "write", path);
}

Result<> WebHdfs::make_folder(const std::string& path, mode_t mode) {
  return explained(ask({"PUT", path, fmt("MKDIRS&permission={:o}", allowed(mode))}).transform(discard), "create", path);
}

Result<> WebHdfs::rename(const std::string& path, const std::string& unused_path) {
  return explained(ask({"PUT", path, rename_query(unused_path, Existing::refuse)}).transform(discard), "rename", path);
}

Result<> WebHdfs::remove(const std::string& path) {
  return explained(ask({"DELETE", path, "DELETE&recursive=true"}).transform(discard), "remove", path);
}

Result<> WebHdfs::check_readable(const std::string& path) {
  return explained(ask({"GET", path, "CHECKACCESS&fsaction=r--"}).transform(discard), "read", path);
}

Result<> WebHdfs::check_writable(const std::string& folder) {
  for (Path nearest = folder;; nearest = nearest.parent_path()) {
    const auto allowed = ask({"GET", nearest, "CHECKACCESS&fsaction=-wx"}).transform(discard);
    if (!is_absent(allowed) || !nearest.has_relative_path()) return explained(allowed, "write to", folder);
  }
}

Result<std::string> WebHdfs::home_folder() {
  return explained(ask_for_text("GETHOMEDIRECTORY", "/Path"), "find", "your home");
}

Result<Token> WebHdfs::issue_token(const std::string& renewer) {
  const std::string query = "GETDELEGATIONTOKEN&renewer=" + escape_for_url(renewer);
  Token token = TRY(token_from_text(TRY(explained(ask_for_text(query, token_pointer), "get", "a delegation token"))));
  token.set_kind(hdfs_token_kind);
  token.set_service(access_.token_service());
  return token;
}

}  // namespace muster::hadoop
