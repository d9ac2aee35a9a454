#include "engine/yarn/checks.hpp"

#include "engine/yarn/container.hpp"
#include "engine/yarn/records.hpp"
#include "engine/yarn/submission.hpp"
#include "support/support.hpp"

namespace muster::yarn {
namespace {

using namespace muster::testing;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

Queue& add_queue(Queue& parent, const std::string& name, float share = 1) {
  Queue& queue = *parent.add_children();
  queue.set_name(name);
  queue.set_maximum_share(share);
  return queue;
}

class YarnChecks : public ::testing::Test {
 protected:
  YarnChecks() {
    job.set_id("abc");
    job.add_command("code/train.py");
    workers = job.add_roles();
    workers->set_name("worker");
    workers->set_count(2);
    survey.maximum.set_memory_mb(6144);
    survey.maximum.set_cores(4);
    survey.root.set_name("root");
    add_queue(survey.root, "default").add_labels("*");
    add_queue(survey.root, "small", 0.2F);
    add_queue(survey.root, "closed").set_state(Queue::STOPPED);
    add_queue(add_queue(survey.root, "teams"), "root.teams.vision");
    survey.labels.add_labels()->set_name("gpu");
    add_node("a.lab");
    add_node("b.lab");
    add_node("c.lab").add_labels("gpu");
  }
  Node& add_node(const std::string& host) {
    Node& node = *survey.nodes.add_nodes();
    node.mutable_id()->set_host(host);
    node.mutable_id()->set_port(1);
    node.set_rack("/rack");
    node.mutable_size()->set_memory_mb(8192);
    node.mutable_size()->set_cores(4);
    return node;
  }
  Result<Placing> place() {
    fill_defaults(job);
    return place_job(job, TRY(parse_options(job)), survey);
  }
  Result<Placing> place_in(const std::string& queue) {
    job.set_queue(queue);
    return place();
  }
  Result<Placing> place_with(const std::string& key, const std::string& value) {
    job.mutable_engine_options()->clear();
    (*job.mutable_engine_options())[key] = value;
    return place();
  }

  Job job;
  Role* workers;
  Survey survey;
};

TEST_F(YarnChecks, KnowsQueuesByAnyOfTheirNames) {
  for (const char* name : {"", "default", "root.default", "vision", "teams.vision", "root.teams.vision"}) {
    EXPECT_THAT(must(place_in(name)).warnings, IsEmpty()) << name;
  }
  EXPECT_THAT(complaint(place_in("typo")),
              AllOf(HasSubstr("no queue named `typo`"), HasSubstr("default, small, closed, root.teams.vision.")));
  EXPECT_THAT(complaint(place_in("teams")), HasSubstr("one of: root.teams.vision."));
  EXPECT_THAT(complaint(place_in("closed")), HasSubstr("stopped"));
  add_queue(add_queue(survey.root, "labs"), "vision");
  EXPECT_THAT(complaint(place_in("vision")), HasSubstr("more than one"));
  job.clear_queue();
  EXPECT_THAT(must(place_with("dynamic-queue", "root.users.ann")).warnings,
              ElementsAre(HasSubstr("only if the scheduler makes it")));
}

TEST_F(YarnChecks, RefusesWrongOptions) {
  EXPECT_THAT(complaint(place_with("lable", "gpu")), HasSubstr("Did you mean `label`?"));
  EXPECT_THAT(complaint(place_with("label", "gpus")), HasSubstr("no node label `gpus`"));
  EXPECT_THAT(complaint(place_with("priority", "high")), HasSubstr("not a whole number"));
  EXPECT_THAT(complaint(place_with("am-memory", "7G")), HasSubstr("the coordinator needs"));
  EXPECT_THAT(complaint(place_with("tags", "caf\xc3\xa9")), HasSubstr("ASCII"));
  job.set_queue("small");
  EXPECT_THAT(complaint(place_with("label", "gpu")), HasSubstr("may not use"));
}

TEST_F(YarnChecks, KeepsToTheHostsGiven) {
  job.add_hosts("B");
  const Placing placing = must(place());
  for (const Territory& territory : {placing.master, placing.workers}) {
    EXPECT_TRUE(territory.strict());
    ASSERT_EQ(territory.nodes_size(), 1);
    EXPECT_EQ(territory.nodes(0).id().host(), "b.lab");
  }
  job.set_hosts(0, "c.lab");
  EXPECT_THAT(complaint(place()), HasSubstr("label=gpu"));
  survey.labels.mutable_labels(0)->set_exclusive(false);
  EXPECT_TRUE(place());
  job.set_hosts(0, "d.lab");
  EXPECT_THAT(complaint(place()), HasSubstr("no NodeManager is running on `d.lab`"));
}

TEST_F(YarnChecks, RefusesASlotThatCanNeverBeGranted) {
  job.set_tasks_per_node(2);
  workers->mutable_resources()->set_memory(5 * gibibyte);
  EXPECT_THAT(complaint(place()),
              HasSubstr("no node can hold the container of worker-0, worker-1, which needs 2 cores and 10G"));
  workers->mutable_resources()->set_memory(3 * gibibyte + 1);
  EXPECT_THAT(complaint(place()), HasSubstr("at most 4 cores and 6G"));
}

TEST_F(YarnChecks, WarnsOfAGangThatCannotFit) {
  EXPECT_THAT(must(place_in("small")).warnings, ElementsAre(HasSubstr("only 20%")));
  workers->set_count(3);
  workers->mutable_resources()->set_memory(4 * gibibyte);
  EXPECT_THAT(must(place_in("default")).warnings, IsEmpty());
  workers->mutable_resources()->set_memory(4 * gibibyte + 1);
  EXPECT_THAT(must(place()).warnings, ElementsAre(HasSubstr("16G in 4 containers")));
}

TEST_F(YarnChecks, NamesNoNodesOnALargeCluster) {
  EXPECT_EQ(must(place()).workers.nodes_size(), 2);
  for (int node = 0; node < 100; ++node) add_node(fmt("n{}", node));
  EXPECT_EQ(must(place()).workers.nodes_size(), 0);
}

TEST_F(YarnChecks, RendersTheSubmission) {
  job.set_account("physics");
  const Placing placing = must(place_with("label", "gpu"));
  Facts facts;
  facts.add_resource_managers("rm:8032");
  facts.set_user("ann");
  *facts.mutable_workers() = placing.workers;
  LocalResource binary;
  binary.mutable_url()->set_scheme("hdfs");
  binary.mutable_url()->set_host("lab");
  binary.mutable_url()->set_port(-1);
  binary.mutable_url()->set_path("/bin/1f");
  EXPECT_EQ(render_request(make_submission(must(parse_options(job)), placing.master, binary), job, facts),
            "ResourceManager   rm:8032\n"
            "User              ann\n"
            "Name              muster abc train.py\n"
            "Type              Muster\n"
            "Queue             default\n"
            "Tags              physics\n"
            "Attempts          1\n"
            "File              muster from hdfs://lab/bin/1f\n"
            "Command           exec ./muster coordinator yarn 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr\n"
            "Coordinator       1 container of 1 core and 512M, on nodes labelled gpu\n"
            "Tasks             2 containers of 1 core and 2G, on nodes labelled gpu, preferably on c.lab:1\n");
}

TEST(YarnContainer, TheTicketTravelsOnlyInTheCredentials) {
  Provisions provisions;
  provisions.binary.set_modified_ms(7);
  provisions.tokens.emplace_back().set_kind("HDFS_DELEGATION_TOKEN");
  provisions.tokens.back().set_password("sesame too");
  LaunchContext launch = make_launch_context("agent", provisions, "sesame");
  const Inheritance found = must(read_inheritance(launch.credentials()));
  EXPECT_EQ(found.ticket, "sesame");
  EXPECT_EQ(found.provisions.binary.modified_ms(), 7);
  EXPECT_EQ(found.provisions.tokens.at(0).password(), "sesame too");
  EXPECT_FALSE(found.master_token);
  launch.clear_credentials();
  EXPECT_THAT(launch.SerializeAsString(), Not(HasSubstr("sesame")));
}

TEST(YarnRecords, ApplicationNamesReadBack) {
  EXPECT_EQ(application_name(must(parse_application_name("application_1700000000000_0042"))),
            "application_1700000000000_0042");
  EXPECT_FALSE(parse_application_name("job_1_2"));
}

}  // namespace
}  // namespace muster::yarn
