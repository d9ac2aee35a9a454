#include "infer/lab/calls.hpp"

namespace muster::infer {

void Calls::ask(Route route, model::Request request, Heard heard, Duration patience) {
  const uint64_t id = request.id = next_id_++;
  request.replica = route.replica;
  const Mail mail = mail_for(route.task, request);
  const auto give_up = [this, id, patience] {
    settle(id, fail(Error::Kind::unreachable, "it did not answer in " + format_duration(patience)));
  };
  pending_[id] = {std::move(route), std::move(heard), loop_.after(patience, give_up)};
  send_(mail);
}

void Calls::hear(const Mail& mail) {
  auto reply = pending_.empty() ? std::nullopt : reply_in(mail);
  if (!reply || reply->replica < first_replica) return;
  const uint64_t id = reply->id;
  if (reply->fault.empty()) return settle(id, *std::move(reply));
  settle(id, fail(reply->fault.substr(0, reply->fault.find('\n'))));
}

void Calls::lose(uint32_t device, const Error& reason) {
  std::vector<uint64_t> ids;
  for (const auto& [id, call] : pending_) {
    if (call.route.task == device || std::ranges::contains(call.route.needs, device)) ids.push_back(id);
  }
  for (const uint64_t id : ids) settle(id, Failure(reason));
}

void Calls::settle(uint64_t id, Result<model::Reply> outcome) {
  if (const auto call = pending_.extract(id)) call.mapped().heard(std::move(outcome));
}

}  // namespace muster::infer
