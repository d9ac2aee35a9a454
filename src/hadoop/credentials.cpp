#include "hadoop/credentials.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <bit>

#include "base/crypto.hpp"
#include "hadoop/delimited.hpp"

namespace muster::hadoop {
namespace {

constexpr std::string_view writable_magic{"HDTS\0", 5};
constexpr std::string_view protobuf_magic{"HDTS\1", 5};

// Lengths and times are Hadoop's VInts: up to 127 in one byte, else the byte -112 - N and then N big-endian bytes.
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

void append_token(std::string& out, const Token& token) {
  for (const auto& part : {token.identifier(), token.password(), token.kind(), token.service()}) append_blob(out, part);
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
  if (bytes < 1 || bytes > 8) return damaged();
  size_t length = 0;
  for (const unsigned char byte : TRY(take(data, bytes))) length = length << 8 | byte;
  return length;
}

Result<std::string> take_blob(std::string_view& data) {
  const size_t length = TRY(take_length(data));
  return std::string(TRY(take(data, length)));
}

Result<Token> take_token(std::string_view& data) {
  Token token;
  for (std::string* part :
       {token.mutable_identifier(), token.mutable_password(), token.mutable_kind(), token.mutable_service()}) {
    *part = TRY(take_blob(data));
  }
  return token;
}

Result<Credentials> decode_writable(std::string_view data) {
  Credentials credentials;
  for (size_t left = TRY(take_length(data)); left > 0; --left) {
    auto& entry = *credentials.add_tokens();
    entry.set_alias(TRY(take_blob(data)));
    *entry.mutable_token() = TRY(take_token(data));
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
    append_blob(out, entry.alias());
    append_token(out, entry.token());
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

// This is base64 for URLs, without padding.
std::string token_as_text(const Token& token) {
  std::string bytes;
  append_token(bytes, token);
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

Result<Token> token_from_text(std::string text) {
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  text.resize((text.size() + 3) / 4 * 4, '=');
  std::string bytes(text.size() / 4 * 3, '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  std::string_view rest = std::string_view(bytes).substr(0, std::max(size, 0));
  return take_token(rest);
}

// An identifier starts with a version, three users' names and the two times.
Result<TokenLife> life_of(const Token& delegation_token) {
  std::string_view rest = delegation_token.identifier();
  TRY(take(rest, 1));
  for (int user = 0; user < 3; ++user) TRY(take_blob(rest));
  const Duration start(TRY(take_length(rest)));
  return TokenLife{start, Duration(TRY(take_length(rest)))};
}

}  // namespace muster::hadoop
