#include "engine/ssh/refusal.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace muster::ssh {
namespace {

struct Symptom {
  std::string_view words;  // OpenSSH's, which are never translated.
  std::string_view cause;  // Empty for the line that has them.
  std::string_view fix;
  Error::Kind kind = Error::Kind::failed;
};

constexpr std::string_view offer_key =
    "Muster types no passwords: load your key with `ssh-add`, or install it with `ssh-copy-id`. Check the user's name "
    "too.";
constexpr std::string_view bring_up = "Check that the host is up and runs sshd on that port, or leave it out.";

// The first that matches counts: a jump host's refusal is followed by a closed connection.
constexpr auto symptoms = std::to_array<Symptom>({
    {"REMOTE HOST IDENTIFICATION HAS CHANGED", "its host key has changed",
     "If the host was reinstalled, remove the old key with `ssh-keygen -R`. If not, tell its administrator."},
    {"REVOKED HOST KEY", "its host key is revoked", "Tell its administrator."},
    {"Host key verification failed", "its host key is not known",
     "Log in once by hand, compare the fingerprint and accept it."},
    {"UNPROTECTED PRIVATE KEY FILE", "others can read your key, so ssh will not use it", "Run `chmod 600` on it."},
    {"Permission denied (", {}, offer_key},
    {"Too many authentication failures",
     {},
     "Name the right key with IdentityFile and IdentitiesOnly in your ssh config."},
    {"Bad configuration option", {}, "Correct your ssh config."},
    {"Could not resolve hostname",
     {},
     "Check the name, or give it a HostName in your ssh config.",
     Error::Kind::unreachable},
    {"Connection refused", {}, bring_up, Error::Kind::unreachable},
    {"timed out", {}, bring_up, Error::Kind::unreachable},
    {"No route to host", {}, bring_up, Error::Kind::unreachable},
    {"Network is unreachable",
     {},
     "Check your network or VPN, or name a ProxyJump in your ssh config.",
     Error::Kind::unreachable},
});

const Symptom* find_symptom(std::string_view errors) {
  const auto* found = std::ranges::find_if(symptoms, [&](const Symptom& one) { return errors.contains(one.words); });
  return found == symptoms.end() ? nullptr : found;
}

std::string line_with(std::string_view errors, std::string_view words) {
  for (const std::string& line : split(errors, '\n')) {
    if (line.contains(words)) return line.substr(0, line.size() - (line.ends_with('.') ? 1 : 0));
  }
  return {};
}

}  // namespace

Error explain_refusal(std::string_view errors, const std::string& host, const std::string& by_hand) {
  const Symptom* symptom = find_symptom(errors);
  const std::string trial = fmt("`{}` must work without a prompt.", by_hand);
  if (symptom == nullptr) {
    return {fmt("cannot log in to {}: {}", host, last_lines(errors)), trial, Error::Kind::unreachable};
  }
  std::string cause = symptom->cause.empty() ? line_with(errors, symptom->words) : std::string(symptom->cause);
  if (const std::string place = line_with(errors, "Offending "); !place.empty()) cause += fmt(" ({})", place);
  return {fmt("cannot log in to {}: {}", host, cause), fmt("{} {}", symptom->fix, trial), symptom->kind};
}

bool was_turned_away(std::string_view errors) {
  return find_symptom(errors) == nullptr &&
         (errors.contains("_exchange_identification") || errors.contains("Connection closed by") ||
          errors.contains("Connection reset by"));
}

std::string last_lines(std::string_view errors) {
  constexpr size_t most = 3;
  const auto lines = split(errors, '\n');
  if (lines.empty()) return "it ended without a word";
  return join(std::span(lines).last(std::min(lines.size(), most)), "; ");
}

}  // namespace muster::ssh
