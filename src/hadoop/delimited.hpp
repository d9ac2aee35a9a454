#pragma once

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message_lite.h>

#include <string>
#include <string_view>

// Messages preceded by their length. Protobuf's own helpers for this are not in its lite library.
namespace muster::hadoop {

using Message = google::protobuf::MessageLite;

inline void append_delimited(std::string& out, const Message& message) {
  google::protobuf::io::StringOutputStream sink(&out);
  google::protobuf::io::CodedOutputStream stream(&sink);
  stream.WriteVarint64(message.ByteSizeLong());
  message.SerializeWithCachedSizes(&stream);
}

// Moves `data` past the message.
inline bool take_delimited(std::string_view& data, Message& message) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(data.data()),
                                                static_cast<int>(data.size()));
  uint32_t size = 0;
  if (!stream.ReadVarint32(&size)) return false;
  data.remove_prefix(stream.CurrentPosition());
  if (size > data.size() || !message.ParseFromArray(data.data(), static_cast<int>(size))) return false;
  data.remove_prefix(size);
  return true;
}

}  // namespace muster::hadoop
