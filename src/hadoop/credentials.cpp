#include "hadoop/credentials.hpp"

#include <bit>

#include "hadoop/delimited.hpp"

namespace muster::hadoop {
namespace {

constexpr std::string_view writable_magic{"HDTS\0", 5};
constexpr std::string_view protobuf_magic{"HDTS\1", 5};

// Lengths are Hadoop's VInts: up to 127 in one byte, else the byte -112 - N and then N big-endian bytes.
constexpr int length_bias = -112;

void append_length(std::string& out, size_t length) {
  if (length < 128) return out.push_back(static_cast<char>(length));
  const int bytes = (std::bit_width(length) + 7) / 8;
  out.push_back(static_cast<char>(length_bias - bytes));
  for (int byte = bytes - 1; byte >= 0; --byte) out.push_back(static_cast<char>(length >> (8 * byte)));
}

void append_blob(std::string& out, std::string_view blob) {
  append_length(out, blob.size());
  out += blob;
}

Failure damaged() { return fail("the Hadoop credentials are cut short or damaged"); }

Result<std::string_view> take(std::string_view& data, size_t count) {
  if (count > data.size()) return damaged();
  return std::exchange(data, data.substr(count)).substr(0, count);
}

Result<size_t> take_length(std::string_view& data) {
  const int first = static_cast<unsigned char>(TRY(take(data, 1))[0]);
  if (first < 128) return first;
  const int bytes = length_bias - (first - 256);
  if (bytes < 1 || bytes > 4) return damaged();
  size_t length = 0;
  for (const unsigned char byte : TRY(take(data, bytes))) length = length << 8 | byte;
  return length;
}

Result<std::string> take_blob(std::string_view& data) {
  const size_t length = TRY(take_length(data));
  return std::string(TRY(take(data, length)));
}

Result<Credentials> decode_writable(std::string_view data) {
  Credentials credentials;
  for (size_t left = TRY(take_length(data)); left > 0; --left) {
    auto& entry = *credentials.add_tokens();
    Token& token = *entry.mutable_token();
    for (std::string* part : {entry.mutable_alias(), token.mutable_identifier(), token.mutable_password(),
                              token.mutable_kind(), token.mutable_service()}) {
      *part = TRY(take_blob(data));
    }
  }
  for (size_t left = TRY(take_length(data)); left > 0; --left) {
    auto& entry = *credentials.add_secrets();
    for (std::string* part : {entry.mutable_alias(), entry.mutable_secret()}) *part = TRY(take_blob(data));
  }
  return credentials;
}

}  // namespace

std::string encode_credentials(const Credentials& credentials) {
  std::string out(writable_magic);
  append_length(out, credentials.tokens_size());
  for (const auto& entry : credentials.tokens()) {
    const Token& token = entry.token();
    for (const auto& part : {entry.alias(), token.identifier(), token.password(), token.kind(), token.service()}) {
      append_blob(out, part);
    }
  }
  append_length(out, credentials.secrets_size());
  for (const auto& entry : credentials.secrets()) {
    append_blob(out, entry.alias());
    append_blob(out, entry.secret());
  }
  return out;
}

Result<Credentials> decode_credentials(std::string_view data) {
  const std::string_view magic = TRY(take(data, writable_magic.size()));
  if (magic == writable_magic) return decode_writable(data);
  if (magic != protobuf_magic) return fail("the Hadoop credentials are in an unknown format");
  Credentials credentials;
  if (!take_delimited(data, credentials)) return damaged();
  return credentials;
}

}  // namespace muster::hadoop
