#include "agent/mailbox.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

namespace muster {

Result<Fd> Mailbox::open() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return fail_errno("create", "a socket");
  socket_ = Fd(ends[0]);
  Fd far_end(ends[1]);
  room_ = Fd(::epoll_create1(EPOLL_CLOEXEC));
  epoll_event writable{.events = EPOLLOUT};
  if (::epoll_ctl(room_.get(), EPOLL_CTL_ADD, socket_.get(), &writable) != 0) return fail_errno("watch", "a socket");
  reading_ = loop_.on_readable(socket_.get(), [this] { read(); });
  announce();
  return far_end;
}

void Mailbox::deliver(std::string_view body) {
  const uint32_t size = body.size();
  outbox_.erase(0, std::exchange(written_, 0));
  outbox_.append(reinterpret_cast<const char*>(&size), sizeof size).append(body);
  write();
}

void Mailbox::write() {
  const ssize_t count = ::send(socket_.get(), outbox_.data() + written_, outbox_.size() - written_, MSG_DONTWAIT);
  // A task that has gone is noticed by reading.
  written_ = count < 0 && errno != EAGAIN ? outbox_.size() : written_ + std::max<ssize_t>(count, 0);
  if (written_ == outbox_.size()) {
    writing_.reset();
  } else if (!writing_) {
    writing_ = loop_.on_readable(room_.get(), [this] { write(); });
  }
}

void Mailbox::read() {
  std::array<char, 256 * kibibyte> buffer;
  const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) {
    reading_.reset();
    return announce();
  }
  inbox_.append(buffer.data(), count);
  for (uint32_t size = 0; inbox_.size() >= sizeof size; inbox_.erase(0, sizeof size + size)) {
    std::memcpy(&size, inbox_.data(), sizeof size);
    if (inbox_.size() < sizeof size + size) break;
    tell(Mail::BODY, inbox_.substr(sizeof size, size));
  }
}

void Mailbox::tell(Mail::Kind kind, std::string body) {
  Mail mail;
  mail.set_kind(kind);
  mail.set_task(task_);
  mail.set_body(std::move(body));
  send_(std::move(mail));
}

}  // namespace muster
