#pragma once

#include <memory>
#include <string>

#include "base/http.hpp"

namespace muster::mesos {

// An HTTP reply that never ends, whose body is RecordIO: a length in decimal, a line feed, and that many bytes.
class RecordStream {
 public:
  // Posts the request and reads the reply's head. It reads the body too if the status is not 200.
  static Result<RecordStream> open(Socket socket, const HttpRequest& request);

  RecordStream(RecordStream&& other) noexcept;
  ~RecordStream();

  const HttpResponse& head() const;
  Socket& socket();

  // Waits for the next record. All errors are `unreachable`, the end of the stream among them.
  Result<std::string> next();

 private:
  struct State;

  explicit RecordStream(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace muster::mesos
