#pragma once

#include <cerrno>
#include <expected>
#include <string>
#include <string_view>
#include <utility>

#include "base/fmt.hpp"

namespace muster {

struct Error {
  enum class Kind {
    failed,
    absent,       // The thing asked for does not exist.
    usage,        // The user's command or settings are wrong.
    unreachable,  // The other side did not answer; trying again may work.
    cancelled,
  };

  std::string message;  // What failed and why: lower case, no full stop.
  std::string hint;     // What to try, as a sentence; may be empty.
  Kind kind = Kind::failed;
};

template <class T = void>
using Result = std::expected<T, Error>;
using Failure = std::unexpected<Error>;

Failure fail(std::string message, std::string hint = {});
Failure fail(Error::Kind kind, std::string message, std::string hint = {});
Failure fail_usage(std::string message, std::string hint = {});

// "cannot ACTION SUBJECT: REASON". ENOENT is `absent`, and a full disk gets its hint.
Failure fail_errno(std::string_view action, std::string_view subject, int code = errno);

// Puts "CONTEXT: " before the message.
Failure fail_while(std::string_view context, Error error);

template <class T>
bool is_absent(const Result<T>& result) {
  return !result && result.error().kind == Error::Kind::absent;
}

}  // namespace muster

// The value of a Result; on an error, returns that from the enclosing function.
#define TRY(...)                                                     \
  ({                                                                 \
    auto&& tried = (__VA_ARGS__);                                    \
    if (!tried) return ::muster::Failure(std::move(tried.error()));  \
    *static_cast<std::remove_reference_t<decltype(tried)>&&>(tried); \
  })
