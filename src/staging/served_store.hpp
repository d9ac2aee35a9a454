#pragma once

#include <functional>
#include <memory>

#include "base/http.hpp"
#include "base/store.hpp"
#include "wire/tls.hpp"

// A store over HTTP: GET (with ranges), PUT and DELETE on /NAME, and GET on /FOLDER/ for a listing.
namespace muster {

HttpResponse serve_store(Store& store, const HttpRequest& request);

std::unique_ptr<Store> open_served_store(Address server, Tls tls);

// The same two ends, for another way of carrying the requests.
Result<std::string> carry_out(Store& store, const HttpRequest& request);
std::unique_ptr<Store> open_store_through(std::function<Result<std::string>(const HttpRequest&)> ask,
                                          std::string location);

}  // namespace muster
