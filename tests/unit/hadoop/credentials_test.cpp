#include "hadoop/credentials.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "hadoop/delimited.hpp"
#include "hadoop/digest_md5.hpp"
#include "support/support.hpp"

namespace muster::hadoop {
namespace {

using namespace muster::testing;
using namespace std::string_literals;
using ::testing::HasSubstr;

Credentials make_credentials(const std::vector<std::string>& words, const std::string& secret) {
  Credentials credentials;
  for (const std::string& word : words) {
    auto& entry = *credentials.add_tokens();
    entry.set_alias(word);
    entry.mutable_token()->set_identifier(word + "i");
    entry.mutable_token()->set_password(word + "p");
    entry.mutable_token()->set_kind(word + "k");
    entry.mutable_token()->set_service(word + "s");
  }
  credentials.add_secrets()->set_alias("a");
  credentials.mutable_secrets(0)->set_secret(secret);
  return credentials;
}

TEST(Credentials, WritesHadoopsLayout) {
  EXPECT_EQ(encode_credentials(make_credentials({""}, "xy")), "HDTS\0\1\0\1i\1p\1k\1s\1\1a\2xy"s);
  const std::vector<std::pair<size_t, std::string>> lengths{
      {127, "\x7f"}, {128, "\x8f\x80"}, {256, "\x8e\x01\0"s}, {65536, "\x8d\x01\0\0"s}};
  for (const auto& [length, bytes] : lengths) {
    const std::string secret(length, 'x');
    EXPECT_EQ(encode_credentials(make_credentials({}, secret)), "HDTS\0\0\1\1a"s + bytes + secret);
  }
}

RC_GTEST_PROP(CredentialsProperty, BothFormatsReadBackWholeOrNotAtAll, (const std::vector<std::string>& words)) {
  const auto credentials = make_credentials(words, std::string(*rc::gen::inRange(0, 70000), 's'));
  std::string as_protobuf = "HDTS\1";
  append_delimited(as_protobuf, credentials);
  for (const std::string& data : {encode_credentials(credentials), as_protobuf}) {
    RC_ASSERT(must(decode_credentials(data)).SerializeAsString() == credentials.SerializeAsString());
    RC_ASSERT(!decode_credentials(data.substr(0, *rc::gen::inRange<size_t>(0, data.size()))).has_value());
  }
}

TEST(Credentials, RefusesOtherData) {
  EXPECT_THAT(complaint(decode_credentials("HDTS\2")), HasSubstr("unknown format"));
  EXPECT_THAT(complaint(decode_credentials("HDTS\0\xff"s)), HasSubstr("damaged"));
  EXPECT_THAT(complaint(decode_credentials("HDTS\0\x8c\x7f\xff\xff\xff"s)), HasSubstr("damaged"));
}

// The figures are those of the example in section 4 of RFC 2831.
TEST(DigestMd5, AgreesWithTheStandard) {
  const auto answer = must(answer_digest_challenge(
      R"(realm="elwood.innosoft.com", nonce="OA6MG9tEQGm2hh",qop="auth-int,auth",algorithm=md5-sess,charset=utf-8)",
      {"chris", "secret", "imap/elwood.innosoft.com", "OA6MHXh6VqTrRk"}));
  EXPECT_THAT(answer.response, HasSubstr(",response=d388dad90d4bbd760a152321f2143af7,"));
  EXPECT_EQ(answer.server_proof, "rspauth=ea40f60335c427b5527b84dbabcdfffd");
}

TEST(DigestMd5, RefusesWhatItCannotAnswer) {
  EXPECT_THAT(complaint(answer_digest_challenge(R"(nonce="n",qop="auth-conf")", {})), HasSubstr("protected RPC"));
  EXPECT_THAT(complaint(answer_digest_challenge(R"(realm=")", {})), HasSubstr("no nonce"));
}

}  // namespace
}  // namespace muster::hadoop
