#include <gtest/gtest.h>

#include <deque>

#include "engine/mesos/diagnostics.hpp"
#include "engine/mesos/master.hpp"
#include "support/scripted_server.hpp"
#include "support/support.hpp"

namespace muster::mesos {
namespace {

using namespace std::chrono_literals;
using testing::complaint;
using ::testing::HasSubstr;
using testing::must;
using testing::ScriptedServer;

std::string reply(int status, const std::string& headers = "") {
  return fmt("HTTP/1.1 {} X\r\n{}Content-Length: 0\r\n\r\n", status, headers);
}

Masters masters_at(const std::vector<Address>& addresses) {
  Facts facts;
  for (const Address& address : addresses) facts.add_masters(address.text());
  return must(Masters::of(facts));
}

TEST(MesosMasters, FollowsEachFormOfRedirect) {
  for (const std::string form : {"//{}/api/v1/scheduler", "{}", "http://{}/"}) {
    const ScriptedServer leader({reply(405)});
    const std::string location = std::string(form).replace(form.find("{}"), 2, leader.address().text());
    const ScriptedServer standby({reply(307, fmt("Location: {}\r\n", location))});

    EXPECT_EQ(must(masters_at({standby.address()}).find_leader()).peer().port, leader.address().port);
  }
}

TEST(MesosMasters, PassesOverThoseThatAreDownOrKnowNoLeader) {
  const ScriptedServer down({});
  const ScriptedServer electing({reply(503), reply(503)});
  const ScriptedServer leader({reply(405)});

  EXPECT_EQ(must(masters_at({down.address(), electing.address(), leader.address()}).find_leader()).peer().port,
            leader.address().port);
  const auto none = masters_at({down.address(), electing.address()}).find_leader();
  EXPECT_THAT(complaint(none), ::testing::AllOf(HasSubstr("refused"), HasSubstr("503"), HasSubstr("MESOS_MASTER")));
  EXPECT_EQ(none.error().kind, Error::Kind::unreachable);
}

TEST(MesosMasters, GivesUpOnEndlessRedirectsAndOnOtherServers) {
  std::deque<ScriptedServer> chain;
  chain.emplace_back(std::vector{reply(405)});
  for (int hops = 0; hops < 4; ++hops) {
    chain.emplace_back(std::vector{reply(307, fmt("Location: //{}\r\n", chain.back().address().text()))});
  }
  const ScriptedServer other({reply(404)});

  EXPECT_THAT(complaint(masters_at({chain.back().address()}).find_leader()), HasSubstr("in a circle"));
  EXPECT_THAT(complaint(masters_at({other.address()}).find_leader()), HasSubstr("is no Mesos master"));
}

// The records, and then why there are no more.
std::vector<std::string> read_stream(const std::string& body, size_t chunk_size) {
  std::string text = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
  for (size_t at = 0; at < body.size(); at += chunk_size) {
    const std::string chunk = body.substr(at, chunk_size);
    text += fmt("{:x}\r\n{}\r\n", chunk.size(), chunk);
  }
  const ScriptedServer server({text});
  RecordStream stream = must(RecordStream::open(must(Socket::connect(server.address(), 10s)), {.target = "/"}));
  for (std::vector<std::string> records;;) {
    const auto record = stream.next();
    records.push_back(record ? *record : record.error().message);
    if (!record) return records;
  }
}

TEST(MesosRecordStream, RecordsDoNotDependOnChunks) {
  const std::string large(200'000, '\n');
  for (const size_t chunk_size : {1, 2, 7, 65536, 1'000'000}) {
    EXPECT_THAT(read_stream("3\na\nb0\n200000\n" + large + "5\nab", chunk_size),
                ::testing::ElementsAre("a\nb", "", large, HasSubstr("was cut off")));
  }
}

TEST(MesosRecordStream, RefusesWhatIsNoLength) {
  for (const char* body : {"x\n", "-1\n", "99999999999\n", "<html><head><title>A proxy's page"}) {
    EXPECT_THAT(read_stream(body, 5), ::testing::ElementsAre(HasSubstr("is not RecordIO")));
  }
}

TEST(MesosDiagnostics, OnlyAStolenTokenOrAnInvalidTaskDoomsTheJob) {
  const event::Update stolen{.state = "TASK_FAILED", .message = "Command exited with status 77"};
  const event::Update killed{
      {}, "TASK_FAILED", "REASON_CONTAINER_LIMITATION_MEMORY", "Memory limit exceeded\n\ncache 0"};

  EXPECT_TRUE(dooms_job(stolen));
  EXPECT_THAT(explain(stolen, {}).message, HasSubstr("already used the node's token"));
  EXPECT_TRUE(dooms_job({.state = "TASK_ERROR"}));
  EXPECT_FALSE(dooms_job(killed));
  EXPECT_THAT(explain(killed, {}).message, ::testing::EndsWith("memory limit: Memory limit exceeded"));
  EXPECT_EQ(explain(killed, {}).hint, "Raise --memory.");
}

}  // namespace
}  // namespace muster::mesos
