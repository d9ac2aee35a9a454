#include "hadoop/rpc.hpp"

#include "hadoop/remote_error.hpp"
#include "hadoop/yarn.pb.h"
#include "support/scripted_server.hpp"
#include "support/support.hpp"

namespace muster::hadoop {
namespace {

using namespace muster::testing;
using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr Duration patience = std::chrono::seconds(30);

std::string reply(const Message& message, const std::string& exception = "", const std::string& text = "") {
  ReplyHeader header;
  header.set_status(exception.empty() ? 0 : 1);
  header.set_exception(exception);
  header.set_message(text);
  std::string body;
  append_delimited(body, header);
  if (exception.empty()) append_delimited(body, message);
  const uint32_t length = htonl(body.size());
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + body;
}

std::string answer(int32_t value) {
  yarn::Priority priority;
  priority.set_value(value);
  return reply(priority);
}

Result<yarn::Priority> call(RpcClient& client) { return client.call<yarn::Priority>("method", yarn::Empty()); }

TEST(Rpc, FindsTheActiveServerAndReconnectsToIt) {
  const ScriptedServer dead({});
  ScriptedServer standby({reply(yarn::Empty(), "org.apache.hadoop.ipc.StandbyException", "not me"), answer(0)});
  const ScriptedServer active({answer(1), answer(2)});
  RpcClient client("protocol", {dead.address(), standby.address(), active.address()}, SimpleUser{"ann"}, {}, patience);
  EXPECT_EQ(must(call(client)).value(), 1);
  EXPECT_EQ(must(call(client)).value(), 2);
  EXPECT_EQ(client.active_server(), 2);
  EXPECT_EQ(standby.requests().size(), 1);
}

TEST(Rpc, NamesEveryServerThatFailed) {
  const ScriptedServer dead({});
  const ScriptedServer web({"HTTP/1.1 400 Bad Request\r\n\r\n"});
  RpcClient client("protocol", {dead.address(), web.address()}, SimpleUser{"ann"}, {}, patience);
  const auto outcome = call(client);
  EXPECT_TRUE(is_unreachable(outcome));
  EXPECT_THAT(complaint(outcome),
              AllOf(HasSubstr(dead.address().text()), HasSubstr(web.address().text() + " does not speak")));
}

TEST(Rpc, PassesOnExceptionsWithoutTheirStack) {
  const ScriptedServer server({reply(yarn::Empty(), "a.b.Manager$InvalidToken", "too old\n\tat a.b.C(C.java:1)")});
  RpcClient client("protocol", {server.address()}, SimpleUser{"ann"}, {}, patience);
  const auto outcome = call(client);
  EXPECT_EQ(complaint(outcome), "too old (InvalidToken) | ");
  EXPECT_TRUE(threw(outcome, "InvalidToken"));
}

TEST(Rpc, RefusesAServerThatDoesNotKnowTheToken) {
  Sasl menu;
  auto& offer = *menu.add_offers();
  offer.set_method("TOKEN");
  offer.set_mechanism("DIGEST-MD5");
  offer.set_challenge("nonce=\"n\"");
  Sasl verdict;
  verdict.set_state(Sasl::SUCCESS);
  verdict.set_token("rspauth=0");
  const ScriptedServer server({reply(menu) + reply(verdict) + answer(1)});
  RpcClient client("protocol", {server.address()}, Token(), {}, patience);
  EXPECT_THAT(complaint(call(client)), HasSubstr("could not prove"));
}

TEST(Rpc, NeverFallsBackFromKerberos) {
  Sasl open_door;
  open_door.set_state(Sasl::SUCCESS);
  const ScriptedServer server({reply(open_door) + answer(1)});
  RpcClient client("protocol", {server.address()}, KerberosLogin(), {}, patience);
  EXPECT_THAT(complaint(call(client)), AllOf(HasSubstr("does not offer KERBEROS"), HasSubstr("HADOOP_CONF_DIR")));
}

TEST(Rpc, WaitsOutAFailoverIfAskedTo) {
  const std::string standby = reply(yarn::Empty(), "org.apache.hadoop.ipc.StandbyException", "not me");
  const ScriptedServer server({standby, standby, answer(7)});
  RpcClient client("protocol", {server.address()}, SimpleUser{"ann"}, {}, patience);
  EXPECT_TRUE(is_unreachable(call(client)));
  EXPECT_EQ(must(client.call<yarn::Priority>("method", yarn::Empty(), patience)).value(), 7);
}

}  // namespace
}  // namespace muster::hadoop
