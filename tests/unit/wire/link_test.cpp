#include "wire/link.hpp"

#include <csignal>
#include <thread>

#include "base/crypto.hpp"
#include "support/support.hpp"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;

class Wire : public ::testing::Test {
 protected:
  void SetUp() override { std::ignore = std::signal(SIGPIPE, SIG_IGN); }

  Result<std::unique_ptr<Link>> connect(const Tls& with) {
    std::optional<Result<std::unique_ptr<Link>>> dialled;
    const auto watch = dial(loop, with, {"127.0.0.1", listener.port}, [&](auto link) { dialled = std::move(link); });
    loop.run_until([&] { return dialled.has_value(); });
    return *std::move(dialled);
  }

  Result<HttpResponse> ask(const Tls* with) {
    std::optional<Result<HttpResponse>> reply;
    const auto exchange = [&]() -> Result<HttpResponse> {
      Socket socket = TRY(Socket::connect({"127.0.0.1", listener.port}, std::chrono::seconds(30)));
      if (with != nullptr) TRY(socket.start_tls(with->context()));
      return http_exchange(socket, {.method = "PUT", .target = "/name", .body = "body"});
    };
    const std::jthread asker([&] { loop.post([&, got = exchange()] { reply = got; }); });
    loop.run_until([&] { return reply.has_value(); });
    return *reply;
  }

  Loop loop;
  Tls tls{random_bytes(job_key_size)};
  Tls stranger{random_bytes(job_key_size)};
  std::unique_ptr<Link> accepted;
  Listener listener =
      must(listen(loop, tls,
                  {.linked = [this](auto link) { accepted = std::move(link); },
                   .answer =
                       [](const HttpRequest& request) {
                         return HttpResponse{.status = 200, .body = request.target + std::string(request.body)};
                       }}));
};

TEST_F(Wire, MessagesArriveWholeAndInOrderAndThenTheClose) {
  auto link = must(connect(tls));
  loop.run_until([&] { return accepted != nullptr; });
  std::vector<std::string> received;
  bool closed = false;
  accepted->start({[&](const std::string& message) { received.push_back(message); }, [] {}, [&] { closed = true; }});
  link->start({[](const std::string&) {}, [&] { link.reset(); }, [] {}});
  const std::string large(3 * mebibyte, '\xff');
  for (const auto& message : {std::string("first"), large, std::string()}) link->send(message);
  loop.run_until([&] { return closed; });
  EXPECT_THAT(received, ElementsAre("first", large, ""));
}

TEST_F(Wire, TheSamePortAnswersRequests) { EXPECT_EQ(must(ask(&tls)).body, "/namebody"); }

TEST_F(Wire, NobodyGetsInWithoutTheKey) {
  EXPECT_FALSE(connect(stranger));
  EXPECT_FALSE(ask(&stranger));
  EXPECT_FALSE(ask(nullptr));
  EXPECT_EQ(accepted, nullptr);
}

}  // namespace
}  // namespace muster::testing
