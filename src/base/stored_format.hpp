#pragma once

#include <google/protobuf/message_lite.h>

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace muster {

// A stored format. Its files are the line "muster NAME VERSION\n", the body's SHA-256, and a protobuf body.
struct StoredFormat {
  std::string_view name;
  int version;

  std::string encode(const google::protobuf::MessageLite& message) const;

  // Refuses damaged data and newer versions. `source` names the file in the error.
  Result<> decode_into(std::string_view data, std::string_view source, google::protobuf::MessageLite& message) const;

  template <class Message>
  Result<Message> decode(std::string_view data, std::string_view source) const {
    Message message;
    TRY(decode_into(data, source, message));
    return message;
  }
};

}  // namespace muster
