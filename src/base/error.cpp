#include "base/error.hpp"

#include <system_error>

namespace muster {

Failure fail(Error::Kind kind, std::string message, std::string hint) {
  return Failure(Error{std::move(message), std::move(hint), kind});
}

Failure fail(std::string message, std::string hint) {
  return fail(Error::Kind::failed, std::move(message), std::move(hint));
}

Failure fail_usage(std::string message, std::string hint) {
  return fail(Error::Kind::usage, std::move(message), std::move(hint));
}

Failure fail_errno(std::string_view action, std::string_view subject, int code) {
  const bool full = code == ENOSPC || code == EDQUOT;
  return fail(code == ENOENT ? Error::Kind::absent : Error::Kind::failed,
              fmt("cannot {} {}: {}", action, subject, std::generic_category().message(code)),
              full ? "Free some space on that disk, or use a folder on another." : "");
}

Failure fail_while(std::string_view context, Error error) {
  error.message = fmt("{}: {}", context, error.message);
  return Failure(std::move(error));
}

}  // namespace muster
