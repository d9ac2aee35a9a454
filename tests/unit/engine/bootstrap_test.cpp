#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <csignal>

#include "base/http.hpp"
#include "base/process.hpp"
#include "engine/bootstrap/node.hpp"
#include "engine/bootstrap/tokens.hpp"
#include "support/support.hpp"

namespace muster::bootstrap {
namespace {

using namespace std::chrono_literals;
using testing::must;

class Bootstrap : public ::testing::Test {
 protected:
  Bootstrap() { std::ignore = std::signal(SIGPIPE, SIG_IGN); }

  HttpResponse get(const std::string& target) {
    Socket socket = must(Socket::connect(server->address(), 10s));
    return must(http_exchange(socket, {.target = target}));
  }

  std::unique_ptr<Server> server = must(Server::start("127.0.0.1"));
};

TEST_F(Bootstrap, ServesTheRunningProgramUnderItsHashAndNothingElse) {
  const std::string program = must(read_file("/proc/self/exe"));
  const std::string target = fmt("/{}/muster", to_hex(bytes_of(sha256(program))));

  EXPECT_THAT(server->binary().url, ::testing::EndsWith(target));
  EXPECT_TRUE(get(target).body == program);
  EXPECT_EQ(get("/muster").status, 404);
  EXPECT_EQ(get(target + "/..").status, 404);
}

TEST_F(Bootstrap, ATokenGivesItsSecretOnce) {
  const std::string secret = random_bytes(100'000);
  const Voucher voucher = must(Voucher::parse(server->issue(secret, 1min).text()));

  EXPECT_TRUE(redeem(voucher) == secret);
  EXPECT_EQ(redeem(voucher).error(), Setback::token_spent);
}

TEST_F(Bootstrap, AnExpiredOrRevokedTokenGivesNothing) {
  const Voucher revoked = server->issue("secret", 1min);
  server->revoke(revoked);

  EXPECT_EQ(redeem(revoked).error(), Setback::token_invalid);
  EXPECT_EQ(redeem(server->issue("secret", 0s)).error(), Setback::token_invalid);
}

TEST_F(Bootstrap, ANodeShowsItsTokenOnlyToThePinnedServer) {
  const Voucher voucher = server->issue("secret", 1min);
  Voucher other = voucher;
  other.fingerprint = must(Server::start("127.0.0.1"))->issue("", 0s).fingerprint;

  EXPECT_EQ(redeem(other).error(), Setback::unreachable);
  EXPECT_TRUE(redeem(voucher) == "secret");
}

TEST_F(Bootstrap, ASilentPeerHoldsUpNobody) {
  const Voucher voucher = server->issue("secret", 1min);
  const Socket silent = must(Socket::connect(voucher.server, 10s));

  EXPECT_TRUE(redeem(voucher) == "secret");
}

TEST(BootstrapCommand, RunsOnlyTheFileWithTheRightHash) {
  const testing::TemporaryFolder folder;
  const std::string program = "#!/bin/sh\necho ran $*\n";
  const std::string command = start_command({.sha256 = to_hex(bytes_of(sha256(program)))}, "agent engine");
  const auto run = [&](const std::string& contents) {
    folder.write("muster", contents, 0755);
    return must(capture({.arguments = {"sh", "-c", command}, .folder = folder.path()}));
  };

  EXPECT_EQ(run(program).output, "ran agent engine\n");
  const Captured changed = run(program + "\n");
  EXPECT_EQ(changed.output, "");
  EXPECT_THAT(explain_exit(changed.status.code, {"head", 1})->message, ::testing::HasSubstr("SHA-256"));
}

RC_GTEST_PROP(BootstrapProperty, NoSecretIsGivenTwiceLateOrAfterRevocation, ()) {
  constexpr int count = 8;
  Tokens tokens;
  for (int token = 0; token < count; ++token) tokens.add(fmt("{}", token), fmt("secret {}", token), token * 10s);
  std::set<int> given;
  std::set<int> revoked;
  Duration now = 0s;
  for (int steps = *rc::gen::inRange(0, 40); steps > 0; --steps, now += 2s) {
    const int token = *rc::gen::inRange(0, count + 1);
    if (*rc::gen::inRange(0, 4) == 0) {
      tokens.revoke(fmt("{}", token));
      revoked.insert(token);
      continue;
    }
    const auto answer = tokens.redeem(fmt("{}", token), now);
    const bool due = token < count && !given.contains(token) && !revoked.contains(token) && now < token * 10s;
    RC_ASSERT(answer.secret == (due ? fmt("secret {}", token) : ""));
    RC_ASSERT((answer.verdict == Verdict::spent) == given.contains(token));
    if (due) given.insert(token);
  }
}

}  // namespace
}  // namespace muster::bootstrap
