#include "support/jobs.hpp"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class SettingsFiles : public ::testing::Test {
 protected:
  Result<Settings> load(std::string_view user, std::string_view project, Flags flags = {}) const {
    const std::vector files{folder.write("user/config.toml", user), folder.write("muster.toml", project),
                            folder / "absent"};
    return load_settings(files, settings_of(flags), std::vector<std::string>{"local", "yarn"});
  }

  TemporaryFolder folder;
};

TEST_F(SettingsFiles, EachFilesClusterStandsOverItsTopLevel) {
  const auto settings =
      must(load("queue = 'a'\ngrace = '1s'\ntime = '1h'\n[clusters.lab]\nengine = 'yarn'\nqueue = 'b'\ngrace = '2s'",
                "on = 'lab'\ngrace = '3s'\n[clusters.yarn]\ntime = '2h'"));
  EXPECT_EQ(settings.text("engine"), "yarn");
  EXPECT_EQ(settings.text("queue"), "b");
  EXPECT_EQ(settings.text("grace"), "3s");
  EXPECT_EQ(settings.text("time"), "1h");
}

TEST_F(SettingsFiles, AFlagChoosesTheCluster) {
  const auto settings = must(load("", "on = 'yarn'\n[clusters.yarn]\nqueue = 'gpu'", {{"on", "local"}}));
  EXPECT_EQ(settings.text("engine"), "local");
  EXPECT_EQ(settings.last("queue"), nullptr);
}

TEST_F(SettingsFiles, AnEngineIsKnownInAnyLetterCase) {
  EXPECT_EQ(must(load("", "on = 'Lab'\n[clusters.Lab]\nengine = 'YARN'")).text("engine"), "yarn");
  EXPECT_EQ(must(load("", "[clusters.yarn]\nqueue = 'gpu'", {{"on", "YARN"}})).text("queue"), "gpu");
}

TEST_F(SettingsFiles, ListsGatherFromArraysTablesAndFlags) {
  const auto settings = must(load("env = ['A', 'B=1']", "[env]\nC = 2", {{"env", "D"}}));
  std::vector<std::string> texts;
  for (const Setting& setting : settings.all("env")) texts.push_back(setting.text);
  EXPECT_THAT(texts, ElementsAre("A", "B=1", "C=2", "D"));
}

TEST_F(SettingsFiles, APathStartsFromItsFile) {
  EXPECT_EQ(must(load("staging = 'stage/'", "")).last("staging")->as_path(), folder / "user/stage");
}

TEST_F(SettingsFiles, TakesFilesAsEditorsSaveThem) {
  EXPECT_EQ(must(load("", "\xEF\xBB\xBF# mine\r\n\r\nMax_Restarts = 2\r\n")).text("max-restarts"), "2");
}

TEST_F(SettingsFiles, EveryMistakeHasItsLine) {
  EXPECT_THAT(complaint(load("", "\nmemory = 4G")), HasSubstr("muster.toml:2: "));
  EXPECT_THAT(complaint(load("", "\nchief = 1")), HasSubstr("muster.toml:2: chief: must be true or false"));
  EXPECT_THAT(complaint(load("", "\nworkers = [1]")), HasSubstr("muster.toml:2: workers: must be one"));
  EXPECT_THAT(complaint(load("[clusters.other]\nqeue = 'x'", "")), HasSubstr("config.toml:2: qeue: there is no such"));
  EXPECT_THAT(complaint(load("", "\non = 'lab'")), HasSubstr("muster.toml:2: on: there is no cluster"));
  EXPECT_THAT(complaint(load("", "on = 'lab'\n[clusters.lab]")), HasSubstr("Set `engine` in [clusters.lab]"));
}

}  // namespace
}  // namespace muster::testing
