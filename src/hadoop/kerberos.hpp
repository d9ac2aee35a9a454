#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "hadoop/security.pb.h"

// Kerberos through the site's own GSSAPI library. That is loaded by a companion process, which starts when a login is
// first used and ends with this process.
namespace muster::hadoop {

// Checks that the login has a ticket, and gives its principal.
Result<std::string> kerberos_principal(const KerberosLogin& login);

// The value of an Authorization header for one request to this host.
Result<std::string> negotiate_header(const KerberosLogin& login, const std::string& host);

class KerberosCompanion;

// The client's side of one mutual authentication, and its keys.
class KerberosContext {
 public:
  explicit KerberosContext(const KerberosLogin& login);
  KerberosContext(const KerberosContext&) = delete;
  KerberosContext& operator=(const KerberosContext&) = delete;
  ~KerberosContext();

  // These give a token for the server. `finish` takes the server's, and fails unless that proves who it is.
  Result<std::string> begin_with_principal(const std::string& principal);
  Result<std::string> begin_with_service(const std::string& service, const std::string& host);
  Result<std::string> finish(const std::string& token);

  Result<std::string> wrap(std::string_view data, bool encrypted);
  Result<std::string> unwrap(std::string_view token, bool encrypted);

 private:
  KerberosCompanion& companion_;
  uint32_t number_;
};

}  // namespace muster::hadoop
