#include "staging/webhdfs_store.hpp"

#include "support/scripted_server.hpp"
#include "support/support.hpp"

// Faults only: the scenario suite runs the store against a real HDFS.
namespace muster {
namespace {

using namespace muster::testing;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

std::string http(int status, const std::string& body = "", const std::string& headers = "") {
  return fmt("HTTP/1.1 {} X\r\n{}Content-Length: {}\r\n\r\n{}", status, headers, body.size(), body);
}

std::string redirect(const ScriptedServer& node) {
  return http(307, "", fmt("Location: http://{}/data\r\n", node.address().text()));
}

std::string thrown(const std::string& exception, const std::string& message = "no") {
  return http(403, fmt(R"({{"RemoteException":{{"exception":"{}","message":"{}"}}}})", exception, message));
}

std::string after_continue(const std::string& reply) { return "HTTP/1.1 100 Continue\r\n\r\n" + reply; }

std::unique_ptr<Store> store_on(const std::vector<Address>& name_nodes) {
  Staging::WebHdfs place;
  for (const Address& node : name_nodes) place.add_name_nodes(node.text());
  place.set_user("ann");
  place.set_root("/r");
  return open_webhdfs_store(place);
}

TEST(WebHdfsStore, ReadsPastAStandbyAndABrokenDataNode) {
  const ScriptedServer broken({"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhe"});
  const ScriptedServer sound({http(200, "hello")});
  const ScriptedServer standby({thrown("SecurityException", "org.apache.hadoop.ipc.StandbyException: not me")});
  ScriptedServer active({redirect(broken), redirect(sound)});
  EXPECT_EQ(must(store_on({standby.address(), active.address()})->get("a b+c", Store::Range{1, 5})), "hello");
  EXPECT_THAT(active.requests(),
              ElementsAre(StartsWith("GET /webhdfs/v1/r/a%20b%2Bc?op=OPEN&offset=1&length=5&user.name=ann "),
                          HasSubstr("excludedatanodes=127.0.0.1")));
}

// The blobs in the next two tests are empty, so that a slow server never prompts a question about their length.
TEST(WebHdfsStore, RenamesOnlyAfterADataNodeConfirms) {
  const ScriptedServer only({after_continue(""), after_continue(http(201))});
  ScriptedServer name_node(
      {http(200), redirect(only), thrown("IOException", "Failed to find datanode"), redirect(only), http(200)});
  must(store_on({name_node.address()})->put("a", ""));
  EXPECT_THAT(name_node.requests(), ElementsAre(HasSubstr("/r?op=MKDIRS&permission=700"),
                                                AllOf(HasSubstr(".tmp?op=CREATE"), HasSubstr("permission=600")),
                                                HasSubstr("excludedatanodes"), Not(HasSubstr("excludedatanodes")),
                                                HasSubstr("op=RENAME&destination=/r/a&renameoptions=OVERWRITE")));
}

TEST(WebHdfsStore, ExplainsAFullQuotaAndCleansUp) {
  const ScriptedServer data_node(
      {after_continue(thrown("DSQuotaExceededException", "The DiskSpace quota of /r is exceeded"))});
  ScriptedServer name_node({http(200), redirect(data_node), http(200)});
  EXPECT_THAT(complaint(store_on({name_node.address()})->put("a", "")),
              AllOf(StartsWith("cannot write /r/a in HDFS: The DiskSpace quota"), HasSubstr("Free some")));
  EXPECT_THAT(name_node.requests().back(), StartsWith("DELETE /webhdfs/v1/r/."));
}

TEST(WebHdfsStore, WaitsForASilentDataNodeOnlyUntilAllIsStored) {
  const auto length = [](int bytes) { return http(200, fmt(R"({{"FileStatus":{{"length":{}}}}})", bytes)); };
  const ScriptedServer silent({""});
  ScriptedServer name_node({http(200), redirect(silent), length(0), length(3), length(4), http(200)});
  must(store_on({name_node.address()})->put("a", "data"));
  EXPECT_THAT(name_node.requests().at(5), HasSubstr("op=RENAME"));
}

TEST(WebHdfsStore, TakesARenameWhoseReplyWasLost) {
  const ScriptedServer data_node({after_continue(http(201))});
  const ScriptedServer failing({http(200), redirect(data_node), "HTTP/1.1 2"});
  const ScriptedServer successor({thrown("FileNotFoundException"), http(200, R"({"FileStatus":{"length":0}})")});
  EXPECT_EQ(complaint(store_on({failing.address(), successor.address()})->put("a", "")), "no error");
}

TEST(WebHdfsStore, TellsAMissingBlobFromAWrongServer) {
  const ScriptedServer server({thrown("FileNotFoundException"), http(404, "<html>"), http(401)});
  const auto store = store_on({server.address()});
  EXPECT_TRUE(is_absent(store->get_all("a")));
  EXPECT_THAT(complaint(store->list("a")), HasSubstr("not as WebHDFS"));
  EXPECT_THAT(complaint(store->list("a")), HasSubstr("Kerberos"));
  EXPECT_THAT(complaint(store->remove("../other")), HasSubstr("lies outside"));
}

}  // namespace
}  // namespace muster
