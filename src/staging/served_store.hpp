#pragma once

#include <memory>

#include "base/http.hpp"
#include "base/store.hpp"
#include "wire/tls.hpp"

// A store over HTTP: GET (with ranges), PUT and DELETE on /NAME, and GET on /FOLDER/ for a listing.
namespace muster {

HttpResponse serve_store(Store& store, const HttpRequest& request);

std::unique_ptr<Store> open_served_store(Address server, Tls tls);

}  // namespace muster
