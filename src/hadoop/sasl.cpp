#include "hadoop/sasl.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "hadoop/digest_md5.hpp"
#include "hadoop/frames.hpp"
#include "hadoop/kerberos.hpp"
#include "hadoop/principals.hpp"
#include "hadoop/protection.hpp"
#include "hadoop/remote_error.hpp"

namespace muster::hadoop {
namespace {

// "hrpc", the version, the service class, and whether SASL follows.
constexpr std::string_view plain_preamble{"hrpc\x09\x00\x00", 7};
constexpr std::string_view sasl_preamble{"hrpc\x09\x00\xdf", 7};

Result<Sasl> exchange(Connection& connection, Sasl::State state, const std::string& token,
                      const Sasl::Offer* chosen = nullptr) {
  const bool opening = state == Sasl::NEGOTIATE;
  Sasl request;
  request.set_state(state);
  if (!opening) request.set_token(token);
  if (chosen != nullptr) (*request.add_offers() = *chosen).clear_challenge();
  TRY(connection.socket.write(std::string(opening ? sasl_preamble : "") + make_frame(sasl_call, "", {&request})));
  Sasl reply;
  TRY(receive_reply(connection, reply));
  return reply;
}

Result<Sasl::Offer> find_offer(Connection& connection, std::string_view method, std::string_view mechanism) {
  const std::string server = connection.socket.peer().text();
  const Sasl menu = TRY(exchange(connection, Sasl::NEGOTIATE, {}));
  const auto offer = std::ranges::find(menu.offers(), method, &Sasl::Offer::method);
  if (offer == menu.offers().end()) {
    return fail(fmt("{} does not offer {} authentication", server, method), std::string(site_files_hint));
  }
  if (offer->mechanism() != mechanism) {
    return fail(fmt("{} wants {} by {}, and Muster speaks only {}", server, method, offer->mechanism(), mechanism));
  }
  return *offer;
}

class KerberosSeal final : public Seal {
 public:
  KerberosSeal(std::unique_ptr<KerberosContext> context, bool encrypted)
      : context_(std::move(context)), encrypted_(encrypted) {}

  Result<std::string> wrap(std::string_view piece) override { return context_->wrap(piece, encrypted_); }
  Result<std::string> unwrap(std::string_view piece) override { return context_->unwrap(piece, encrypted_); }

 private:
  std::unique_ptr<KerberosContext> context_;
  bool encrypted_;
};

Result<> prove(Connection& connection, const SimpleUser& /*user*/, const RpcSecurity& /*security*/) {
  return connection.socket.write(plain_preamble);
}

Result<> prove(Connection& connection, const Token& token, const RpcSecurity& security) {
  const Sasl::Offer offer = TRY(find_offer(connection, "TOKEN", "DIGEST-MD5"));
  const DigestLogin login{.user = to_base64(token.identifier()),
                          .password = to_base64(token.password()),
                          .uri = fmt("{}/{}", offer.protocol(), offer.server_id()),
                          .client_nonce = to_base64(random_bytes(24))};
  DigestAnswer answer = TRY(answer_digest_challenge(offer.challenge(), login, security));
  const Sasl verdict = TRY(exchange(connection, Sasl::INITIATE, answer.response, &offer));
  if (verdict.state() != Sasl::SUCCESS || verdict.token() != answer.server_proof) {
    return fail(fmt("{} could not prove that it issued our token", connection.socket.peer().text()));
  }
  connection.seal = std::move(answer.seal);
  return {};
}

// RFC 4752: the two sides prove themselves, and then exchange four signed bytes: the layers, and a buffer's size.
Result<> prove(Connection& connection, const KerberosLogin& login, const RpcSecurity& security) {
  const Sasl::Offer offer = TRY(find_offer(connection, "KERBEROS", "GSSAPI"));
  const std::string server = TRY(
      check_server_principal(security, fmt("{}/{}", offer.protocol(), offer.server_id()), connection.socket.peer()));
  auto context = std::make_unique<KerberosContext>(login);
  const std::string ticket = TRY(context->begin_with_principal(server));
  const Sasl proof = TRY(exchange(connection, Sasl::INITIATE, ticket, &offer));
  const std::string nothing = TRY(context->finish(proof.token()));
  const Sasl terms = TRY(exchange(connection, Sasl::RESPONSE, nothing));
  const std::string layers = TRY(context->unwrap(terms.token(), false));
  const Protection protection = TRY(choose_protection(security, layers.empty() ? 0 : layers[0])).protection;
  const std::string choice = static_cast<char>(protection) + std::string(3, protection == AUTHENTICATION ? 0 : '\xff');
  const std::string signed_choice = TRY(context->wrap(choice, false));
  if (TRY(exchange(connection, Sasl::RESPONSE, signed_choice)).state() != Sasl::SUCCESS) {
    return fail(fmt("{} did not finish the Kerberos login", connection.socket.peer().text()));
  }
  if (protection != AUTHENTICATION) {
    connection.seal = std::make_unique<KerberosSeal>(std::move(context), protection == PRIVACY);
  }
  return {};
}

}  // namespace

Result<> authenticate(Connection& connection, const Identity& identity, const RpcSecurity& security) {
  return std::visit([&](const auto& proof) { return prove(connection, proof, security); }, identity);
}

}  // namespace muster::hadoop
