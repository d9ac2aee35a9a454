#include "bundle/python/certificates.hpp"

namespace muster {
namespace {

constexpr const char* openssl_variable = "SSL_CERT_FILE";

// Debian's, Red Hat's, SUSE's and Alpine's.
std::optional<Path> system_certificates() {
  for (const auto* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (is_file(path)) return path;
  }
  return std::nullopt;
}

}  // namespace

Result<> add_certificates(Mirror& mirror, const Path& base_prefix, PythonLaunch& launch) {
  for (const auto* name : {openssl_variable, "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}) {
    const Path file = variable(name).value_or(name == openssl_variable ? base_prefix / "ssl/cert.pem" : "");
    if (!is_file(file)) continue;
    auto& entry = *launch.add_certificates();
    entry.set_name(name);
    entry.set_path(tree_path(TRY(mirror.add_file(std::filesystem::absolute(file)))));
  }
  if (const auto file = system_certificates()) launch.set_spare_certificates(tree_path(TRY(mirror.add_file(*file))));
  return {};
}

void activate_certificates(const PythonLaunch& launch, const Path& tree, Variables& variables) {
  const auto supply = [&](const std::string& name, const Path& file) {
    if (!is_file(variables[name])) variables[name] = file;
  };
  for (const auto& entry : launch.certificates()) supply(entry.name(), tree / entry.path());
  if (const auto own = system_certificates()) {
    supply(openssl_variable, *own);
  } else if (!launch.spare_certificates().empty()) {
    supply(openssl_variable, tree / launch.spare_certificates());
  }
}

}  // namespace muster
