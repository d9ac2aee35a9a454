#include "engine/bootstrap/tokens.hpp"

namespace muster::bootstrap {

void Tokens::add(std::string_view token, std::string secret, Duration expiry) {
  entries_[sha256(token)] = {std::move(secret), expiry};
}

Tokens::Answer Tokens::redeem(std::string_view token, Duration now) {
  const auto found = entries_.find(sha256(token));
  if (found == entries_.end()) return {Verdict::invalid};
  Entry& entry = found->second;
  if (entry.spent) return {Verdict::spent};
  if (now >= entry.expiry) return {Verdict::invalid};
  entry.spent = true;
  return {Verdict::granted, std::exchange(entry.secret, {})};
}

void Tokens::revoke(std::string_view token) {
  const auto found = entries_.find(sha256(token));
  if (found != entries_.end() && !found->second.spent) entries_.erase(found);
}

}  // namespace muster::bootstrap
