#pragma once

#include <string_view>

#include "base/error.hpp"

namespace muster::hadoop {

constexpr std::string_view site_files_hint =
    "The site files here do not match the cluster's: set HADOOP_CONF_DIR to a current copy of those.";
constexpr std::string_view kerberos_hint =
    "The cluster demands Kerberos, which the site files here do not say: set HADOOP_CONF_DIR to a copy of its own.";
constexpr std::string_view login_hint =
    "Check this machine's clock, and run `kinit` again in case the server's key has changed.";
constexpr std::string_view authority_hint =
    "Name the certificate of the site's authority with --engine-option ca=FILE, in PEM form.";

// A server's Java exception as "FIRST LINE (ShortName)", with a kind and a hint for those that users meet.
Error remote_error(std::string_view exception, std::string_view message);

// Whether `error` came from the exception with this short name, whatever context it has gained since.
bool is_exception(const Error& error, std::string_view name);

template <class T>
bool threw(const Result<T>& result, std::string_view name) {
  return !result && is_exception(result.error(), name);
}

}  // namespace muster::hadoop
