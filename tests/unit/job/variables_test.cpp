#include "job/variables.hpp"

#include <rapidcheck/gtest.h>

#include "job/frameworks.hpp"
#include "support/jobs.hpp"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

TEST(EnvFile, ReadsWhatDotenvToolsWrite) {
  const auto text =
      "\xEF\xBB\xBF# keys\r\nexport A = one # why\r\n\r\nB='$x # y'\r\nC=\"l1\r\nl2\\n\\\"\"\r\nD=\r\nE=a=b#c";
  EXPECT_EQ(must(parse_env_file(text, "vars")),
            (Variables{{"A", "one"}, {"B", "$x # y"}, {"C", "l1\nl2\n\""}, {"D", ""}, {"E", "a=b#c"}}));
}

TEST(EnvFile, NamesABadLineWithoutQuotingIt) {
  EXPECT_THAT(complaint(parse_env_file("A=1\r\nhunter2\r\n", "vars")),
              HasSubstr("vars:2: this line is not NAME=VALUE |"));
  EXPECT_THAT(complaint(parse_env_file("A='1\nB=2", "vars")), HasSubstr("vars:1: a quote is never closed"));
  EXPECT_THAT(complaint(parse_env_file(std::string_view("A\0=\0", 4), "vars")), HasSubstr("not UTF-8"));
}

RC_GTEST_PROP(EnvFileProperty, AQuotedValueComesBackWhole, (std::string value)) {
  std::erase_if(value, [](char letter) { return letter == '\0' || letter == '\r'; });
  std::string quoted;
  for (const char letter : value) quoted += (letter == '"' || letter == '\\' ? "\\" : "") + std::string(1, letter);
  RC_ASSERT(must(parse_env_file("A=\"" + quoted + "\"\n", "vars")).at("A") == value);
}

TEST(ChooseVariables, ATravellingJobTakesTuningButNoSecrets) {
  const Variables ours{{"OMP_NUM_THREADS", "3"}, {"TF_VAR_password", "x"}, {"HF_TOKEN", "x"}, {"WANDB_MODE", "off"}};
  std::vector<std::string> notes;
  EXPECT_EQ(must(choose_variables(settings_of({{"env", "WANDB_*"}, {"env", "ABSENT"}}), ours, true, notes)),
            (Variables{{"OMP_NUM_THREADS", "3"}, {"WANDB_MODE", "off"}}));
  EXPECT_THAT(notes, ElementsAre(HasSubstr("matches ABSENT"), HasSubstr("tasks: HF_TOKEN (")));
}

Variables variables_of(uint32_t task, const Variables& given = {}) {
  const Job job =
      job_of({{"workers", "2"}, {"ps", "1"}, {"evaluator", "true"}, {"tasks-per-node", "2"}, {"cpus", "3"}});
  Wiring wiring;
  for (const char* host : {"10.0.0.1", "fd00::2", "10.0.0.3"}) wiring.add_hosts(host);
  for (const uint32_t port : {1, 2, 3, 4, 5}) wiring.add_ports(port);
  wiring.set_torch_port(8);
  wiring.set_jax_port(9);
  return task_variables({job, Gang(job), 2, wiring, "eth1"}, task, given);
}

TEST(TaskVariables, TfConfigListsAllButTheEvaluator) {
  EXPECT_EQ(variables_of(4).at("TF_CONFIG"),
            R"({"cluster":{"chief":["10.0.0.1:1"],"ps":["[fd00::2]:4"],"worker":["10.0.0.1:2","[fd00::2]:3"]},)"
            R"("task":{"type":"evaluator","index":0}})");
}

TEST(TaskVariables, RanksCountOnlyTheTasksThatTrain) {
  EXPECT_THAT(variables_of(2), IsSupersetOf(Variables{{"RANK", "2"},
                                                      {"WORLD_SIZE", "3"},
                                                      {"LOCAL_RANK", "0"},
                                                      {"LOCAL_WORLD_SIZE", "1"},
                                                      {"GROUP_WORLD_SIZE", "2"},
                                                      {"MASTER_PORT", "8"},
                                                      {"JAX_COORDINATOR_ADDRESS", "10.0.0.1:9"},
                                                      {"TORCHELASTIC_RESTART_COUNT", "1"},
                                                      {"MUSTER_INDEX", "1"}}));
  EXPECT_FALSE(variables_of(3).contains("RANK"));
}

TEST(TaskVariables, TheUserTunesButCannotMisplaceATask) {
  EXPECT_THAT(variables_of(0, {{"RANK", "7"}, {"OMP_NUM_THREADS", "9"}}),
              IsSupersetOf(Variables{{"RANK", "0"}, {"OMP_NUM_THREADS", "9"}, {"MKL_NUM_THREADS", "3"}}));
}

TEST(TaskVariables, PeersBypassAProxy) {
  EXPECT_EQ(variables_of(0, {{"https_proxy", "p"}, {"NO_PROXY", "corp"}}).at("no_proxy"),
            "corp,10.0.0.1,10.0.0.3,fd00::2");
  EXPECT_FALSE(variables_of(0).contains("no_proxy"));
}

}  // namespace
}  // namespace muster::testing
