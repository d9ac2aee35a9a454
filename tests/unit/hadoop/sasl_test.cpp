#include <rapidcheck/gtest.h>

#include "hadoop/digest_md5.hpp"
#include "hadoop/digest_seal.hpp"
#include "hadoop/principals.hpp"
#include "hadoop/protection.hpp"
#include "support/support.hpp"

// That Java agrees with all this is tested on the secure cluster.
namespace muster::hadoop {
namespace {

using namespace muster::testing;
using ::testing::HasSubstr;

RpcSecurity wanting(std::initializer_list<Protection> protections) {
  RpcSecurity security;
  for (const Protection protection : protections) security.add_protections(protection);
  return security;
}

// The figures are those of the example in section 4 of RFC 2831.
TEST(DigestMd5, AgreesWithTheStandard) {
  const auto answer = must(answer_digest_challenge(
      R"(realm="elwood.innosoft.com", nonce="OA6MG9tEQGm2hh",qop="auth-int,auth",algorithm=md5-sess,charset=utf-8)",
      {"chris", "secret", "imap/elwood.innosoft.com", "OA6MHXh6VqTrRk"}, {}));
  EXPECT_THAT(answer.response, HasSubstr(",response=d388dad90d4bbd760a152321f2143af7,"));
  EXPECT_EQ(answer.server_proof, "rspauth=ea40f60335c427b5527b84dbabcdfffd");
  EXPECT_FALSE(answer.seal);
}

TEST(DigestMd5, RefusesWhatItCannotAnswer) {
  for (const char* challenge : {R"(nonce="n")", R"(nonce="n",qop="auth,auth-conf",cipher="rc4-40")"}) {
    EXPECT_THAT(complaint(answer_digest_challenge(challenge, {}, wanting({PRIVACY}))), HasSubstr("less protection"));
  }
  EXPECT_THAT(complaint(answer_digest_challenge(R"(realm=")", {}, {})), HasSubstr("no nonce"));
}

RC_GTEST_PROP(DigestSealProperty, PiecesArriveOnlyWholeAndInOrder,
              (const std::vector<std::string>& messages, bool encrypted)) {
  const auto seal = [&](Side side) { return make_digest_seal(md5("key"), encrypted, side); };
  const auto client = seal(Side::client);
  const auto server = seal(Side::server);
  for (const std::string& message : messages) RC_ASSERT(must(server->unwrap(must(client->wrap(message)))) == message);

  const std::string text = "a request in the clear";
  const std::string piece = must(seal(Side::client)->wrap(text));
  RC_ASSERT(piece.contains(text) == !encrypted);
  RC_ASSERT(server->unwrap(piece).has_value() == messages.empty());
  RC_ASSERT(!seal(Side::client)->unwrap(piece).has_value());
  const size_t at = *rc::gen::inRange<size_t>(0, piece.size());
  RC_ASSERT(!seal(Side::server)->unwrap(piece.substr(0, at)).has_value());
  std::string changed = piece;
  changed[at] ^= 1;
  RC_ASSERT(!seal(Side::server)->unwrap(changed).has_value());
}

TEST(Protection, FollowsTheSiteFilesAndNeverWeakens) {
  const auto chosen = [](std::initializer_list<Protection> wanted, unsigned offered) {
    const auto level = choose_protection(wanting(wanted), offered);
    return level ? level->setting : "none";
  };
  EXPECT_EQ(chosen({INTEGRITY, PRIVACY}, 7), "integrity");
  EXPECT_EQ(chosen({PRIVACY, AUTHENTICATION}, AUTHENTICATION | INTEGRITY), "authentication");
  EXPECT_EQ(chosen({AUTHENTICATION}, PRIVACY), "privacy");
  EXPECT_EQ(chosen({INTEGRITY, PRIVACY}, AUTHENTICATION), "none");
}

TEST(Principals, AServerMustBeWhoTheSiteFilesSay) {
  RpcSecurity security;
  security.set_server_principal("yarn/_HOST@LAB");
  EXPECT_EQ(check_server_principal(security, "yarn/localhost", {"LocalHost", 1}), "yarn/localhost@LAB");
  EXPECT_EQ(check_server_principal(security, "yarn/localhost", {"127.0.0.1", 1}), "yarn/localhost@LAB");
  EXPECT_THAT(complaint(check_server_principal(security, "host/laptop", {"localhost", 1})),
              HasSubstr("says that it is host/laptop, but the site files expect yarn/localhost@LAB"));
  security.set_server_pattern("host/*@LAB");
  EXPECT_EQ(check_server_principal(security, "host/laptop", {"localhost", 1}), "host/laptop@LAB");
}

}  // namespace
}  // namespace muster::hadoop
