#include "hadoop/digest_seal.hpp"

// The direct calls skip OpenSSL 3's provider start-up.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <arpa/inet.h>
#include <openssl/crypto.h>
#include <openssl/des.h>
#include <openssl/md5.h>

#include <array>
#include <cstring>

namespace muster::hadoop {
namespace {

constexpr size_t mac_size = 10;
constexpr size_t block_size = 8;
constexpr std::string_view message_type{"\0\1", 2};
constexpr size_t trailer_size = message_type.size() + sizeof(uint32_t);

std::string hmac_md5(const std::string& key, const std::string& data) {
  const auto masked = [&](char mask) {
    std::string block(MD5_CBLOCK, mask);
    for (size_t at = 0; at < key.size(); ++at) block[at] ^= key[at];
    return block;
  };
  return md5(masked('\x5c') + md5(masked('\x36') + data));
}

// DES takes its 56 bits seven to a byte.
DES_key_schedule des_key(std::string_view seven_bytes) {
  uint64_t bits = 0;
  for (const unsigned char byte : seven_bytes) bits = bits << 8 | byte;
  DES_cblock spread;
  for (size_t at = 0; at < block_size; ++at) spread[at] = static_cast<unsigned char>(bits >> (49 - 7 * at) << 1);
  DES_key_schedule schedule;
  DES_set_key_unchecked(&spread, &schedule);
  return schedule;
}

// The keys and the state of one direction.
class Stream {
 public:
  Stream(const std::string& session_key, Side sender) {
    const auto* direction = sender == Side::client ? "client-to-server" : "server-to-client";
    signing_key_ = md5(fmt("{}Digest session key to {} signing key magic constant", session_key, direction));
    const std::string key = md5(fmt("{}Digest H(A1) to {} sealing key magic constant", session_key, direction));
    keys_ = {des_key(key.substr(0, 7)), des_key(key.substr(7, 7))};
    std::memcpy(chain_, &key[block_size], block_size);
  }

  // The next message's MAC, and what follows that in the clear.
  std::pair<std::string, std::string> sign(std::string_view message) {
    const uint32_t number = htonl(count_++);
    const std::string sequence(reinterpret_cast<const char*>(&number), sizeof number);
    return {hmac_md5(signing_key_, sequence + std::string(message)).substr(0, mac_size),
            std::string(message_type) + sequence};
  }

  void run_cipher(std::string& blocks, int direction) {
    auto* const bytes = reinterpret_cast<unsigned char*>(blocks.data());
    DES_ede2_cbc_encrypt(bytes, bytes, static_cast<long>(blocks.size()), &keys_[0], &keys_[1], &chain_, direction);
  }

 private:
  std::string signing_key_;
  uint32_t count_ = 0;
  std::array<DES_key_schedule, 2> keys_{};
  DES_cblock chain_{};  // It runs on from one message to the next.
};

// A piece is the message, padding if it is encrypted, the MAC, and the trailer.
class DigestSeal final : public Seal {
 public:
  DigestSeal(const std::string& session_key, bool encrypted, Side side)
      : encrypted_(encrypted),
        ours_(session_key, side),
        theirs_(session_key, side == Side::client ? Side::server : Side::client) {}

  Result<std::string> wrap(std::string_view message) override {
    const auto [mac, trailer] = ours_.sign(message);
    const size_t padding = encrypted_ ? block_size - (message.size() + mac_size) % block_size : 0;
    std::string body = std::string(message) + std::string(padding, static_cast<char>(padding)) + mac;
    if (encrypted_) ours_.run_cipher(body, DES_ENCRYPT);
    return body + trailer;
  }

  Result<std::string> unwrap(std::string_view piece) override {
    const auto damaged = [] { return fail("a message fails its integrity check"); };
    if (piece.size() < mac_size + trailer_size) return damaged();
    std::string body(piece.substr(0, piece.size() - trailer_size));
    if (encrypted_ && body.size() % block_size != 0) return damaged();
    if (encrypted_) theirs_.run_cipher(body, DES_DECRYPT);
    const std::string shown_mac = body.substr(body.size() - mac_size);
    body.resize(body.size() - mac_size);
    const size_t padding = encrypted_ ? static_cast<unsigned char>(body.back()) : 0;
    body.resize(body.size() - std::min(padding, body.size()));
    const auto [mac, trailer] = theirs_.sign(body);
    if (CRYPTO_memcmp(mac.data(), shown_mac.data(), mac_size) != 0 || !piece.ends_with(trailer)) return damaged();
    return body;
  }

 private:
  bool encrypted_;
  Stream ours_;
  Stream theirs_;
};

}  // namespace

std::string md5(std::string_view data) {
  std::string digest(MD5_DIGEST_LENGTH, '\0');
  MD5_CTX state;
  MD5_Init(&state);
  MD5_Update(&state, data.data(), data.size());
  MD5_Final(reinterpret_cast<unsigned char*>(digest.data()), &state);
  return digest;
}

std::unique_ptr<Seal> make_digest_seal(const std::string& session_key, bool encrypted, Side side) {
  return std::make_unique<DigestSeal>(session_key, encrypted, side);
}

}  // namespace muster::hadoop
