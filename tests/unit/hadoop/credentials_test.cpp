#include "hadoop/credentials.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "hadoop/delimited.hpp"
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

RC_GTEST_PROP(CredentialsProperty, ATokenReadsBackFromText, (const std::string& name, const std::string& password)) {
  Token token;
  token.set_identifier(name);
  token.set_password(password);
  token.set_kind("kind");
  token.set_service("");
  const std::string text = token_as_text(token);
  RC_ASSERT(text.find_first_of("+/=") == std::string::npos);
  RC_ASSERT(must(token_from_text(text)).SerializeAsString() == token.SerializeAsString());
}

TEST(Credentials, ADelegationTokenTellsItsLife) {
  Token token;
  token.set_identifier("\0\3ann\4yarn\0\x8a\1\0\0\0\0\2\x8a\1\0\0\0\1\0"s);
  EXPECT_EQ(must(life_of(token)).start.count(), (int64_t{1} << 40) + 2);
  EXPECT_EQ(must(life_of(token)).end.count(), (int64_t{1} << 40) + 256);
  token.mutable_identifier()->pop_back();
  EXPECT_THAT(complaint(life_of(token)), HasSubstr("damaged"));
}

}  // namespace
}  // namespace muster::hadoop
