#include "hadoop/webhdfs.hpp"

#include <algorithm>
#include <array>
#include <thread>

#include "base/text.hpp"
#include "hadoop/remote_error.hpp"
#include "hadoop/webhdfs_reply.hpp"

namespace muster::hadoop {
namespace {

using namespace std::chrono_literals;

constexpr int transfer_attempts = 4;
constexpr Duration failover_poll = 250ms;

// A site can demand this header on writes, against requests forged through a browser.
constexpr auto forgery_guard = "X-XSRF-HEADER";

// A DataNode answers every upload with "100 Continue", asked for or not, then with its verdict, and hangs up.
Result<HttpResponse> upload(Socket& socket, const std::string& target, std::string_view body) {
  const auto sent = socket
                        .write(fmt("PUT {} HTTP/1.1\r\nHost: {}\r\nContent-Length: {}\r\nConnection: close\r\n"
                                   "Content-Type: application/octet-stream\r\n{}: 1\r\n\r\n",
                                   target, socket.peer().text(), body.size(), forgery_guard))
                        .and_then([&] { return socket.write(body); });
  std::string replies;
  std::array<char, 4096> buffer{};
  while (replies.size() < mebibyte) {
    const size_t count = socket.read_some(buffer).value_or(0);
    if (count == 0) break;
    replies.append(buffer.data(), count);
  }
  constexpr std::string_view version = "HTTP/1.1 ";
  constexpr std::string_view blank_line = "\r\n\r\n";
  for (std::string_view rest = replies; rest.starts_with(version) && rest.contains(blank_line);) {
    const int status = parse_number<int>(rest.substr(version.size(), 3)).value_or(0);
    rest.remove_prefix(rest.find(blank_line) + blank_line.size());
    if (status >= (sent ? 200 : 400)) return HttpResponse{.status = status, .body = std::string(rest)};
  }
  return fail(Error::Kind::unreachable, fmt("{} did not confirm the upload", socket.peer().text()));
}

Result<std::string> visit_data_node(const Redirect& redirect, const std::string& method, std::string_view body,
                                    Duration patience) {
  Socket socket = TRY(connect_promptly(redirect.server, patience));
  HttpResponse response =
      TRY(method == "PUT" ? upload(socket, redirect.target, body) : http_exchange(socket, {.target = redirect.target}));
  TRY(check_reply(response, redirect.server));
  return std::move(response.body);
}

// A DataNode also relays the NameNode's refusals, which another would only repeat.
bool is_data_node_fault(const Error& error) {
  return error.kind == Error::Kind::unreachable || (error.kind == Error::Kind::failed && error.hint.empty());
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

Result<std::string> WebHdfs::transfer(const Operation& operation, std::string_view body) {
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
    auto data = visit_data_node(redirect, operation.method, body, patience_);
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
  auto data = transfer({"GET", path, query}, {});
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
  const auto outcome = transfer({"PUT", temporary, "CREATE&overwrite=true&permission=600"}, data)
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
