#include "base/stored_format.hpp"

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace muster {

std::string StoredFormat::encode(const google::protobuf::MessageLite& message) const {
  const std::string body = message.SerializeAsString();
  return fmt("muster {} {}\n", name, version).append(bytes_of(sha256(body))).append(body);
}

Result<> StoredFormat::decode_into(std::string_view data, std::string_view source,
                                   google::protobuf::MessageLite& message) const {
  const auto damaged = [&] { return fail(fmt("{} is damaged, or is not a Muster {} file", source, name)); };
  const std::string title = fmt("muster {} ", name);
  const size_t line_end = data.find('\n');
  if (!data.starts_with(title) || line_end == std::string_view::npos) return damaged();
  const auto found = parse_number<int>(data.substr(title.size(), line_end - title.size()));
  if (!found || *found < 1) return damaged();
  if (*found > version) {
    return fail(fmt("{} is in {} format {}, and this Muster reads up to {}", source, name, *found, version),
                "Use the newer Muster that wrote it.");
  }
  data.remove_prefix(line_end + 1);
  const std::string_view body = data.substr(std::min(sizeof(Digest), data.size()));
  if (!data.starts_with(bytes_of(sha256(body)))) return damaged();
  if (!message.ParseFromArray(body.data(), static_cast<int>(body.size()))) return damaged();
  return {};
}

}  // namespace muster
