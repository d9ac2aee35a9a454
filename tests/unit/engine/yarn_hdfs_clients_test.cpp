#include "engine/yarn/hdfs_clients.hpp"
#include "support/support.hpp"

namespace muster::yarn {
namespace {

using namespace muster::testing;

HdfsClients with_class_path(const std::vector<std::string>& entries) {
  HdfsClients clients;
  for (const std::string& entry : entries) clients.add_class_path(entry);
  return clients;
}

TEST(YarnHdfsClients, GetTheNodesOwnJarsAndJvm) {
  const TemporaryFolder node;
  for (const char* name : {"hdfs/a.jar", "hdfs/b.jar", "hdfs/notes", "java/lib/server/libjvm.so"}) node.write(name, "");
  auto clients = with_class_path({"$CONF", "${HOME_1}/hdfs/*", "{{HOME_1}}/x.jar", "$UNSET/*", "/none/*"});
  clients.set_user("ann");
  const Variables variables{
      {"CONF", "/conf"}, {"HOME_1", node.path()}, {"JAVA_HOME", node / "java"}, {"LD_LIBRARY_PATH", "/site"}};

  EXPECT_EQ(hdfs_client_variables(clients, variables),
            (Variables{{"CLASSPATH", fmt("/conf:{0}/hdfs/a.jar:{0}/hdfs/b.jar:{0}/x.jar:.", node.path().native())},
                       {"HADOOP_USER_NAME", "ann"},
                       {"LD_LIBRARY_PATH", fmt("/site:{}/java/lib/server", node.path().native())}}));
  EXPECT_EQ(hdfs_client_variables({}, {}), (Variables{{"CLASSPATH", "."}}));
}

TEST(YarnHdfsClients, AListTooLongForAVariableKeepsItsWildcards) {
  const TemporaryFolder node;
  node.write(std::string(250, 'a') + ".jar", "");
  const auto clients = with_class_path(std::vector<std::string>(600, node / "*"));
  EXPECT_TRUE(hdfs_client_variables(clients, {}).at("CLASSPATH").ends_with("/*:."));
}

}  // namespace
}  // namespace muster::yarn
