#include "coordinator/switchboard.hpp"

namespace muster {
namespace {

// Time for a client to notice a dead link, which takes 12 s, and to find the coordinator again.
constexpr Duration client_patience = std::chrono::seconds(30);

}  // namespace

void Switchboard::await_client() {
  client_ = nullptr;
  patience_ = loop_.after(client_patience, [this] {
    deserted_({fmt("its client has been out of reach for {}", format_duration(client_patience)),
               "This kind of job needs a client that stays, on a machine that can reach the cluster's nodes."});
  });
}

void Switchboard::plug_client(Link& link) {
  client_ = &link;
  patience_.reset();
  for (const auto& [task, agent] : lines_) tell_client(Mail::OPENED, task);
}

void Switchboard::unplug(const Link& link) {
  if (&link == client_) await_client();
  std::erase_if(lines_, [&](const auto& line) {
    if (line.second == &link) tell_client(Mail::CLOSED, line.first);
    return line.second == &link;
  });
}

void Switchboard::pass(Link& from, Mail mail) {
  if (&from != client_) {
    if (mail.kind() == Mail::OPENED) lines_[mail.task()] = &from;
    if (mail.kind() == Mail::CLOSED) lines_.erase(mail.task());
    tell_client(std::move(mail));
  } else if (const auto line = lines_.find(mail.task()); line != lines_.end()) {
    ToAgent message;
    *message.mutable_mail() = std::move(mail);
    line->second->send(message.SerializeAsString());
  }
}

void Switchboard::tell_client(Mail mail) {
  ToClient message;
  *message.mutable_mail() = std::move(mail);
  if (client_ != nullptr) client_->send(message.SerializeAsString());
}

void Switchboard::tell_client(Mail::Kind kind, uint32_t task) {
  Mail mail;
  mail.set_kind(kind);
  mail.set_task(task);
  tell_client(std::move(mail));
}

}  // namespace muster
