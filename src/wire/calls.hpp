#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/http.hpp"

// Many calls at once over one byte stream that is already private, such as the standard streams of `ssh`. Bodies travel
// in pieces that take turns, so a large one holds up no other call. Both ends must be the same release.
namespace muster {

// Any thread may call any method. The process must ignore SIGPIPE.
class Caller {
 public:
  // `peer` is for messages.
  Caller(Fd socket, std::string peer);
  ~Caller();

  // The answer's body, or the answerer's error. Once the stream has broken, every call is `unreachable`.
  Result<std::string> call(const HttpRequest& request);
  bool is_broken() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

using Answerer = std::function<Result<std::string>(const HttpRequest&)>;

// Answers each call on a thread of its own, which it does not wait for. Returns when the input ends, or when it has
// been silent for a minute: a living caller never is.
void answer_calls(int input, Fd output, Answerer answer);

}  // namespace muster
