#pragma once

#include <string_view>

#include "base/error.hpp"

namespace muster::hadoop {

constexpr std::string_view secure_cluster_hint =
    "Muster does not speak Kerberos, protected RPC or HTTPS to Hadoop; use a cluster with simple authentication.";

// A server's Java exception as "FIRST LINE (ShortName)", with a kind and a hint for those that users meet.
Error remote_error(std::string_view exception, std::string_view message);

// Whether `error` came from the exception with this short name, whatever context it has gained since.
bool is_exception(const Error& error, std::string_view name);

template <class T>
bool threw(const Result<T>& result, std::string_view name) {
  return !result && is_exception(result.error(), name);
}

}  // namespace muster::hadoop
