#include "staging/served_store.hpp"

#include "base/text.hpp"
#include "staging/served_store.pb.h"

namespace muster {
namespace {

using Ask = std::function<Result<std::string>(const HttpRequest&)>;

constexpr Duration server_patience = std::chrono::minutes(2);

Result<std::optional<Store::Range>> range_of(const HttpRequest& request) {
  const auto header = request.headers.find("range");
  if (header == request.headers.end()) return std::nullopt;
  if (const auto ends = split(header->second.substr(header->second.find('=') + 1), '-'); ends.size() == 2) {
    const auto first = parse_number<uint64_t>(ends[0]);
    const auto last = parse_number<uint64_t>(ends[1]);
    if (first && last && *first <= *last) return Store::Range{*first, *last - *first + 1};
  }
  return fail(fmt("cannot read the range `{}`", header->second));
}

Result<std::string> listing_of(Store& store, const std::string& folder) {
  ServedListing listing;
  for (const auto& entry : TRY(store.list(folder))) {
    auto& listed = *listing.add_entries();
    listed.set_name(entry.name);
    listed.set_size(entry.size);
    listed.set_modified_ms(entry.modified.count());
    listed.set_is_folder(entry.is_folder);
  }
  return listing.SerializeAsString();
}

class ServedStore final : public Store {
 public:
  ServedStore(Ask ask, std::string location) : ask_(std::move(ask)), location_(std::move(location)) {}

  Result<> put(const std::string& name, std::string_view data) override {
    TRY(ask_({.method = "PUT", .target = "/" + name, .body = data}));
    return {};
  }

  Result<std::string> get(const std::string& name, std::optional<Range> range) override {
    HttpRequest request{.target = "/" + name};
    if (range && range->length == 0) return "";
    if (range) request.headers["range"] = fmt("bytes={}-{}", range->offset, range->offset + range->length - 1);
    return ask_(request);
  }

  Result<std::vector<Entry>> list(const std::string& folder) override {
    ServedListing listing;
    if (!listing.ParseFromString(TRY(ask_({.target = "/" + folder + "/"})))) return fail("staging sent a bad listing");
    std::vector<Entry> entries;
    for (const auto& entry : listing.entries()) {
      entries.push_back({entry.name(), entry.size(), Duration(entry.modified_ms()), entry.is_folder()});
    }
    return entries;
  }

  Result<> remove(const std::string& name) override {
    TRY(ask_({.method = "DELETE", .target = "/" + name}));
    return {};
  }

  std::string location() const override { return location_; }

 private:
  Ask ask_;
  std::string location_;
};

Result<std::string> ask_server(const Address& server, const Tls& tls, const HttpRequest& request) {
  Socket socket = TRY(Socket::connect(server, server_patience));
  TRY(socket.start_tls(tls.context()));
  HttpResponse response = TRY(http_exchange(socket, request));
  if (response.status < 300) return std::move(response.body);
  const size_t end = response.body.rfind('\n');
  return fail(response.status == 404 ? Error::Kind::absent : Error::Kind::failed, response.body.substr(0, end),
              response.body.substr(end + 1));
}

}  // namespace

Result<std::string> carry_out(Store& store, const HttpRequest& request) {
  const std::string name = request.target.substr(1);
  if (request.method == "GET")
    return name.ends_with('/') ? listing_of(store, name) : store.get(name, TRY(range_of(request)));
  if (request.method != "PUT" && request.method != "DELETE") return fail(fmt("cannot {}", request.method));
  TRY(request.method == "PUT" ? store.put(name, request.body) : store.remove(name));
  return "";
}

HttpResponse serve_store(Store& store, const HttpRequest& request) {
  auto body = carry_out(store, request);
  if (body) return {.status = 200, .body = *std::move(body)};
  return {.status = is_absent(body) ? 404 : 500, .body = body.error().message + "\n" + body.error().hint};
}

std::unique_ptr<Store> open_served_store(Address server, Tls tls) {
  const std::string location = fmt("staging at {}", server.text());
  return open_store_through(std::bind_front(ask_server, std::move(server), std::move(tls)), location);
}

std::unique_ptr<Store> open_store_through(Ask ask, std::string location) {
  return std::make_unique<ServedStore>(std::move(ask), std::move(location));
}

}  // namespace muster
