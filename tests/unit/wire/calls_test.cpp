#include "wire/calls.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <latch>

#include "base/crypto.hpp"
#include "base/parallel.hpp"
#include "support/support.hpp"
#include "wire/link.hpp"
#include "wire/tunnel.hpp"

namespace muster::testing {
namespace {

class Calls : public ::testing::Test {
 protected:
  void connect(const Answerer& answer) {
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    std::array<int, 2> ends{};
    ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    far = Fd(ends[1]);
    answerer = std::jthread(answer_calls, far.get(), Fd(::dup(far.get())), answer);
    caller = std::make_shared<Caller>(Fd(ends[0]), "lab");
  }

  Fd far;
  std::jthread answerer;
  std::shared_ptr<Caller> caller;
};

TEST_F(Calls, BodiesOfAnySizeCrossAtOnceAndStayWhole) {
  const std::array<size_t, 6> sizes{0, 1, 256 * kibibyte, 256 * kibibyte + 1, 3 * mebibyte, 5 * mebibyte};
  connect([all = std::make_shared<std::latch>(sizes.size())](const HttpRequest& request) {
    all->arrive_and_wait();
    return request.target + request.headers.at("name") + std::string(request.body);
  });
  must(parallel_for(sizes.size(), sizes.size(), [&](size_t index, unsigned) -> Result<> {
    const std::string body = random_bytes(sizes[index]);
    EXPECT_TRUE(TRY(caller->call({.target = "a", .headers = {{"name", "b"}}, .body = body})) == "ab" + body);
    return {};
  }));
}

TEST_F(Calls, AnErrorKeepsItsKindAndHint) {
  connect([](const HttpRequest&) { return fail(Error::Kind::absent, "no such blob", "Look again."); });
  const auto answer = caller->call({});
  EXPECT_TRUE(is_absent(answer));
  EXPECT_EQ(complaint(answer), "on lab: no such blob | Look again.");
  EXPECT_FALSE(caller->is_broken());
}

TEST_F(Calls, StrayTextBreaksTheLinkAndFailsEveryCall) {
  connect([this](const HttpRequest&) {
    must(write_all(far.get(), "You have new mail in /var/mail\n", "the link"));
    return "";
  });
  for (int call = 0; call < 2; ++call) EXPECT_EQ(caller->call({}).error().kind, Error::Kind::unreachable);
  EXPECT_TRUE(caller->is_broken());
}

TEST_F(Calls, ATunnelCarriesALinkAndItsEnd) {
  connect([exit = std::make_shared<TunnelExit>()](const HttpRequest& request) { return exit->answer(request); });
  Loop loop;
  const Tls tls(random_bytes(job_key_size));
  const std::string large = random_bytes(5 * mebibyte);
  std::unique_ptr<Link> accepted;
  const auto echo_once = [&](std::unique_ptr<Link> link) {
    accepted = std::move(link);
    accepted->start({[&](const std::string& message) { accepted->send(message); }, [&] { accepted.reset(); }, [] {}});
  };
  const Listener listener = must(listen(loop, tls, {.linked = echo_once}));
  const auto tunnel = must(Tunnel::open(caller, listener.port));

  std::unique_ptr<Link> link;
  std::string echoed;
  bool closed = false;
  const auto dialling = dial(loop, tls, tunnel->entrance(), [&](auto dialled) { link = must(std::move(dialled)); });
  loop.run_until([&] { return link != nullptr; });
  link->start({[&](const std::string& message) { echoed = message; }, [] {}, [&] { closed = true; }});
  link->send(large);
  loop.run_until([&] { return closed; });
  EXPECT_TRUE(echoed == large);
}

}  // namespace
}  // namespace muster::testing
