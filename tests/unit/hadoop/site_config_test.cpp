#include "hadoop/site_config.hpp"

#include "base/text.hpp"
#include "hadoop/security.hpp"
#include "support/support.hpp"

namespace muster::hadoop {
namespace {

using namespace muster::testing;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Properties = std::vector<std::pair<std::string, std::string>>;

std::string property(const std::string& name, const std::string& value, const std::string& more = "") {
  return fmt("<property><name>{}</name><value>{}</value>{}</property>\n", name, value, more);
}

std::string document(const std::string& body) {
  return "<configuration xmlns:xi=\"http://www.w3.org/2001/XInclude\">\n" + body + "</configuration>\n";
}

class Site : public ::testing::Test {
 protected:
  Result<SiteConfig> read_text(const std::string& text, const Variables& variables = {}) const {
    SiteConfig config(variables);
    TRY(config.read(folder.write("site.xml", text)));
    return config;
  }
  SiteConfig with(const Properties& properties, const Variables& variables = {}) const {
    std::string body;
    for (const auto& [name, value] : properties) body += property(name, value);
    return must(read_text(document(body), variables));
  }
  std::string name_nodes(const Properties& properties, const std::string& location = "/x") const {
    std::vector<std::string> texts;
    for (const Address& node : must(find_hdfs_folder(with(properties), location)).name_nodes)
      texts.push_back(node.text());
    return join(texts, " ");
  }

  TemporaryFolder folder;
};

TEST_F(Site, LaterValuesWinUnlessTheEarlierIsFinal) {
  const auto config = must(read_text(document(property("a", "1") + property("a", "2") + property("a", "") +
                                              property("b", "1", "<final>true</final>") + property("b", "2"))));
  EXPECT_EQ(config.get("a"), "2");
  EXPECT_EQ(config.get("b"), "1");
  EXPECT_EQ(config.get("unset"), "");
  EXPECT_EQ(config.get("yarn.scheduler.minimum-allocation-mb"), "1024");
}

TEST_F(Site, ReadsFilesAsPeopleSaveThem) {
  const auto config = must(
      read_text("\xEF\xBB\xBF<?xml version=\"1.0\"?>\r\n<?xml-stylesheet href=\"configuration.xsl\"?>\r\n" +
                document(property("\r\n a ", "\r\n x<!-- old -->y&amp;<![CDATA[<z>]]>\r\n") +
                         "<property name=\"b\" value=\"2\"/><property/>" + property("fs.default.name", "hdfs://old"))));
  EXPECT_EQ(config.get("a"), "xy&<z>");
  EXPECT_EQ(config.get("b"), "2");
  EXPECT_EQ(config.get("fs.defaultFS"), "hdfs://old");
}

TEST_F(Site, ExpandsReferences) {
  const auto config = with({{"which", "b"},
                            {"b", "bee"},
                            {"nested", "${${which}}/${user.name}"},
                            {"env", "${env.SET} ${env.EMPTY:-d} [${env.EMPTY-d}] ${env.UNSET-d-e}"},
                            {"unknown", "${b}${nobody}"},
                            {"loop", "x${loop}"}},
                           {{"SET", "v"}, {"EMPTY", ""}, {"USER", "ann"}});
  EXPECT_EQ(config.get("nested"), "bee/ann");
  EXPECT_EQ(config.get("env"), "v d [] d-e");
  EXPECT_EQ(config.get("unknown"), "bee${nobody}");
  EXPECT_THAT(complaint(config.get("loop")), AllOf(HasSubstr("site.xml:7"), HasSubstr("refers back")));
}

TEST_F(Site, FollowsIncludes) {
  folder.write("more/a.xml", document("<xi:include href=\"b.xml\"/>"));
  folder.write("more/b.xml", property("a", "included"));
  const auto config =
      must(read_text(document("<xi:include href=\"more/a.xml\"/><xi:include href=\"none.xml\"><xi:fallback>" +
                              property("b", "fallen") + "</xi:fallback></xi:include>")));
  EXPECT_EQ(config.get("a"), "included");
  EXPECT_EQ(config.get("b"), "fallen");
}

TEST_F(Site, NamesTheLineOfAFault) {
  EXPECT_THAT(complaint(read_text(document("\n<property></name>\n"))), HasSubstr("site.xml:3: not valid XML"));
  EXPECT_THAT(complaint(read_text(document("<xi:include href=\"no.xml\"/>"))),
              HasSubstr("site.xml:2: the included file `no.xml`"));
  EXPECT_THAT(complaint(read_text(document("<xi:include href=\"site.xml\"/>"))), HasSubstr("loop"));
  EXPECT_THAT(complaint(read_text("<html/>")), HasSubstr("expected <configuration>"));
  EXPECT_THAT(complaint(read_text("")), HasSubstr("not valid XML"));
}

TEST_F(Site, DiscoversEachFileInItsOwnFolder) {
  folder.write("hadoop/core-site.xml", document(property("core", "hadoop")));
  folder.write("yarn/core-site.xml", document(property("core", "yarn")));
  Variables variables{{"HADOOP_CONF_DIR", folder / "hadoop"}};
  EXPECT_THAT(complaint(SiteConfig::discover(variables)),
              AllOf(HasSubstr("no yarn-site.xml"), HasSubstr("HADOOP_CONF_DIR")));
  EXPECT_EQ(must(SiteConfig::discover(variables, "core-site.xml")).get("core"), "hadoop");
  variables["YARN_CONF_DIR"] = folder / "typo";
  EXPECT_THAT(complaint(SiteConfig::discover(variables)), HasSubstr("not a folder"));
  folder.write("hadoop/yarn-site.xml", document(property("yarn", "hadoop")));
  folder.write("yarn/yarn-site.xml", document(property("yarn", "yarn")));
  variables["YARN_CONF_DIR"] = folder / "yarn";
  const auto config = must(SiteConfig::discover(variables));
  EXPECT_EQ(config.get("core"), "hadoop");
  EXPECT_EQ(config.get("yarn"), "yarn");
}

TEST_F(Site, FindsEveryResourceManager) {
  const auto lone = must(find_resource_managers(with({{"yarn.resourcemanager.address", "rm:1"}})));
  EXPECT_EQ(lone.at(0).client.text() + " " + lone.at(0).scheduler.text(), "rm:1 rm:8030");
  Properties pair{{"yarn.resourcemanager.ha.enabled", "TRUE"},
                  {"yarn.resourcemanager.ha.rm-ids", "a, b"},
                  {"yarn.resourcemanager.hostname.a", "first"}};
  EXPECT_THAT(complaint(find_resource_managers(with(pair))), HasSubstr("yarn.resourcemanager.address.b (not set)"));
  pair.insert(pair.end(), {{"yarn.resourcemanager.address.b", "second:1"},
                           {"yarn.resourcemanager.scheduler.address.b", "0.0.0.0:2"}});
  const auto both = must(find_resource_managers(with(pair)));
  EXPECT_EQ(both.at(0).client.text(), "first:8032");
  EXPECT_EQ(both.at(1).scheduler.text(), "second:2");
  EXPECT_THAT(complaint(find_resource_managers(with({{"yarn.resourcemanager.address", "${rm}:8032"}}))),
              HasSubstr("site.xml:2) must be HOST:PORT, not `${rm}:8032`"));
}

TEST_F(Site, FindsEveryNameNode) {
  EXPECT_EQ(name_nodes({{"fs.defaultFS", "hdfs://nn:9000/"}}), "nn:9870");
  const Properties old{{"fs.defaultFS", "hdfs://nn"}, {"dfs.namenode.http-address", "0.0.0.0:50070"}};
  EXPECT_EQ(name_nodes(old), "nn:50070");
  EXPECT_EQ(name_nodes(old, "hdfs://other/x"), "other:9870");
  const Properties federation{{"fs.defaultFS", "viewfs://all"},
                              {"dfs.nameservices", "ha,lone"},
                              {"dfs.ha.namenodes.ha", "a,b"},
                              {"dfs.namenode.http-address.ha.a", "first:1"},
                              {"dfs.namenode.rpc-address.ha.b", "second:8020"},
                              {"dfs.namenode.rpc-address.lone", "third:8020"},
                              {"dfs.namenode.http-address.lone", "third:3"}};
  EXPECT_EQ(name_nodes(federation, "hdfs://ha/x"), "first:1 second:9870");
  EXPECT_EQ(name_nodes(federation, "hdfs://third:8020/x"), "third:3");
  EXPECT_THAT(complaint(find_hdfs_folder(with(federation), "/x")), HasSubstr("is `viewfs://all`"));
}

TEST_F(Site, KeepsTheAuthorityOfAFolderAsWritten) {
  const auto config = with({{"fs.defaultFS", "hdfs://nn:9000"}});
  const auto usual = must(find_hdfs_folder(config, "hdfs:///a//b/"));
  EXPECT_EQ(fmt("{} {} {}", usual.host, usual.port, usual.path), "nn 9000 /a/b");
  EXPECT_EQ(must(find_hdfs_folder(config, "hdfs://service/a")).port, 0);
  for (const char* wrong : {"relative", "/", "s3a://bucket/x", "hdfs://nn"}) {
    EXPECT_THAT(complaint(find_hdfs_folder(config, wrong)), HasSubstr("not a folder in HDFS"));
  }
}

TEST_F(Site, PrefersHttpsWhereItIsServed) {
  EXPECT_EQ(name_nodes({{"fs.defaultFS", "hdfs://nn"}, {"dfs.http.policy", "HTTP_AND_HTTPS"}}), "nn:9871");
  EXPECT_EQ(
      name_nodes({{"fs.defaultFS", "hdfs://nn"}, {"dfs.http.policy", "HTTPS_ONLY"}, {"dfs.https.address", "w:1"}}),
      "w:1");
  EXPECT_EQ(name_nodes({{"fs.defaultFS", "hdfs://nn"}, {"dfs.http.policy", "HTTP_ONLY"}}), "nn:9870");
}

TEST_F(Site, ReadsHowRpcIsSecured) {
  const auto security = [&](const Properties& properties) { return resource_manager_security(with(properties)); };
  EXPECT_THAT(must(security({})).protections(), ElementsAre(AUTHENTICATION));
  EXPECT_THAT(must(security({{"hadoop.rpc.protection", "Privacy, integrity"}})).protections(),
              ElementsAre(PRIVACY, INTEGRITY));
  EXPECT_THAT(complaint(security({{"hadoop.rpc.protection", "secret"}})), HasSubstr("site.xml:2) must be a list of"));
  EXPECT_THAT(complaint(security({{"hadoop.security.authentication", "ldap"}})), HasSubstr("kerberos, not `ldap`"));
  EXPECT_THAT(complaint(security({{"hadoop.security.authentication", "KERBEROS"}})),
              HasSubstr("yarn.resourcemanager.principal (not set)"));
}

TEST_F(Site, FilesTokensWhereHadoopLooksForThem) {
  const auto service = [&](const Properties& properties, const std::string& url) {
    const auto config = with(properties);
    return must(token_service(config, must(find_hdfs_folder(config, url))));
  };
  EXPECT_EQ(service({}, "hdfs://localhost/x"), "127.0.0.1:8020");
  EXPECT_EQ(service({{"hadoop.security.token.service.use_ip", "false"}}, "hdfs://NN:9000/x"), "nn:9000");
  EXPECT_EQ(service({{"dfs.ha.namenodes.ha", "a"}, {"dfs.namenode.rpc-address.ha.a", "nn"}}, "hdfs://ha/x"),
            "ha-hdfs:ha");
}

}  // namespace
}  // namespace muster::hadoop
