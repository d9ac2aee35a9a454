#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>

// What `muster` and its Kerberos companion say over their pipes: one reply to each request. They are built together.
namespace muster::kerberos {

enum class Request : uint32_t {
  identify,              // Gives the principal's name.
  begin_with_service,    // Takes "SERVICE@HOST". These two make the context, and give a token for the server.
  begin_with_principal,  // Takes the server's principal.
  proceed,               // Takes the server's token.
  sign,
  encrypt,
  unwrap,
  end,
};

enum class Reply : uint32_t {
  done,
  unfinished,  // The context needs another token from the server.
  decrypted,   // Unwrapped data that was more than signed.
  failed,      // With the library's reason.
};

template <class Kind>
struct Message {
  Kind kind{};
  uint32_t context = 0;
  std::string data;
};

namespace detail {

struct Header {
  uint32_t kind;
  uint32_t context;
  uint32_t size;
};

// `transfer` is read(2) or write(2).
template <class Transfer>
bool transfer_all(Transfer transfer, int fd, void* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(transfer(fd, static_cast<char*>(data) + done, size - done));
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

}  // namespace detail

template <class Kind>
bool send(int fd, const Message<Kind>& message) {
  const detail::Header header{static_cast<uint32_t>(message.kind), message.context,
                              static_cast<uint32_t>(message.data.size())};
  std::string bytes = std::string(reinterpret_cast<const char*>(&header), sizeof header) + message.data;
  return detail::transfer_all(::write, fd, bytes.data(), bytes.size());
}

// Nothing once the other side has gone.
template <class Kind>
std::optional<Message<Kind>> receive(int fd) {
  detail::Header header{};
  if (!detail::transfer_all(::read, fd, &header, sizeof header)) return std::nullopt;
  Message<Kind> message{static_cast<Kind>(header.kind), header.context, std::string(header.size, '\0')};
  if (!detail::transfer_all(::read, fd, message.data.data(), header.size)) return std::nullopt;
  return message;
}

}  // namespace muster::kerberos
