#include "hadoop/webhdfs_reply.hpp"

#include <boost/json/parse.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "hadoop/remote_error.hpp"

namespace muster::hadoop {
namespace {

namespace json = boost::json;

// Null if it is not JSON.
json::value parse_json(std::string_view text) {
  json::error_code ignored;
  return json::parse(text, ignored);
}

const json::value* find(const json::value& value, std::string_view pointer) {
  json::error_code ignored;
  return value.find_pointer(pointer, ignored);
}

std::string text_at(const json::value& value, std::string_view pointer) {
  const json::value* found = find(value, pointer);
  return found != nullptr && found->is_string() ? std::string(found->get_string()) : "";
}

int64_t number_at(const json::value& value, std::string_view pointer) {
  const json::value* found = find(value, pointer);
  return found != nullptr && found->is_int64() ? found->get_int64() : 0;
}

Store::Entry entry_of(const json::value& status) {
  return {.name = text_at(status, "/pathSuffix"),
          .size = static_cast<uint64_t>(number_at(status, "/length")),
          .modified = Duration(number_at(status, "/modificationTime")),
          .is_folder = text_at(status, "/type") == "DIRECTORY"};
}

}  // namespace

std::string escape_for_url(std::string_view text) {
  static constexpr auto plain = boost::urls::unreserved_chars + '/';
  return boost::urls::encode(text, plain);
}

Result<Redirect> parse_redirect(const HttpResponse& response, bool https) {
  // The location stays out of messages, as it can hold a token.
  const auto location = response.headers.find("location");
  if (location == response.headers.end()) return fail("the NameNode named no DataNode");
  const auto url = boost::urls::parse_uri(location->second);
  if (!url) return fail("the NameNode's redirect is not a URL");
  if (url->scheme() != (https ? "https" : "http")) {
    return fail(fmt("the NameNode named a DataNode that {} HTTPS", https ? "lacks" : "demands"),
                std::string(site_files_hint));
  }
  const uint16_t usual_port = https ? 443 : 80;
  return Redirect{{url->host_address(), url->has_port() ? url->port_number() : usual_port},
                  std::string(url->encoded_target())};
}

Result<> check_reply(const HttpResponse& response, const Address& server) {
  if (response.status < 400) return {};
  const json::value body = parse_json(response.body);
  if (const std::string exception = text_at(body, "/RemoteException/exception"); !exception.empty()) {
    return Failure(remote_error(exception, text_at(body, "/RemoteException/message")));
  }
  if (response.status == 401) return fail(fmt("{} demands a login", server.text()), std::string(kerberos_hint));
  if (response.status == 403) return fail(fmt("{} refused the login", server.text()), std::string(login_hint));
  return fail(Error::Kind::unreachable,
              fmt("{} answered with HTTP status {}, and not as WebHDFS", server.text(), response.status));
}

Result<std::string> parse_text(std::string_view body, std::string_view pointer) {
  std::string text = text_at(parse_json(body), pointer);
  if (text.empty()) return fail(fmt("the NameNode's reply lacks {}", pointer), std::string(site_files_hint));
  return text;
}

Result<std::vector<Store::Entry>> parse_statuses(std::string_view body) {
  const json::value reply = parse_json(body);
  if (const json::value* one = find(reply, "/FileStatus")) return std::vector{entry_of(*one)};
  const json::value* all = find(reply, "/FileStatuses/FileStatus");
  if (all == nullptr || !all->is_array()) return fail("the NameNode's reply is not a WebHDFS file status");
  std::vector<Store::Entry> entries;
  for (const json::value& status : all->get_array()) entries.push_back(entry_of(status));
  return entries;
}

}  // namespace muster::hadoop
