#include "job/hosts.hpp"

#include <rapidcheck/gtest.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "support/jobs.hpp"

namespace muster::testing {
namespace {

using ::testing::HasSubstr;

// "NAME/SLOTS/CPUS/GIBIBYTES" for a host with a capacity.
std::string hosts_of(const Settings& settings) {
  Job job;
  if (const auto set = set_hosts(settings, job); !set) return complaint(set);
  std::vector<std::string> hosts;
  for (const std::string& host : job.hosts()) {
    hosts.push_back(host);
    if (!job.capacities().contains(host)) continue;
    const Capacity& has = job.capacities().at(host);
    hosts.back() += fmt("/{}/{}/{}", has.tasks(), has.resources().cpus(), has.resources().memory() / gibibyte);
  }
  return join(hosts, " ");
}

std::string hosts_in(std::string_view text) {
  const TemporaryFolder folder;
  return hosts_of(settings_of({{"host-file", folder.write("hosts", text)}}));
}

TEST(Hosts, AFileReadsAsPeopleSaveIt) {
  for (const char* text : {
           "big slots=4 memory=8G\nme@pi\n",
           "\xEF\xBB\xBF# lab\r\n\r\n big\tSlots = 4  MEMORY=8g # new\r\nme@pi",
           "big slots=4 memory=8G\rme@pi\r",
           "\"big\",\"slots=4\",\"memory=8G\"\n,,\nme@pi,,\n",
           "big;slots=4;memory=8G; me@pi",
           "big slots=4 max_slots=8 memory=8G\nme@pi\n",
           "big max-slots=4 memory=8G\nme@pi\n",
       }) {
    EXPECT_EQ(hosts_in(text), "big/4/0/8 me@pi") << text;
  }
}

TEST(Hosts, ARepeatedNameCountsSlots) { EXPECT_EQ(hosts_in("a\nb\nA\na\n"), "a/3/0/0 b"); }

TEST(Hosts, RangesExpandAndAddressesDoNot) {
  EXPECT_EQ(hosts_in("pi[09-10,7].lab cpus=2, [fd00::1]:2222"),
            "pi09.lab/0/2/0 pi10.lab/0/2/0 pi7.lab/0/2/0 [fd00::1]:2222");
}

TEST(Hosts, AMistakeIsGivenWithItsLine) {
  for (const auto& [text, words] : std::vector<std::pair<std::string, std::string>>{
           {"a\r\n\r\nb slot=2", "hosts:3: a host has no `slot` | Did you mean `slots`?"},
           {"a slots=0", "hosts:1: `slots=0` will not do"},
           {"a memory=8", "has no unit"},
           {"a 4", "`4` follows the host `a`"},
           {"a,4", "`4` is not a host's name"},
           {"10.0.0.1 a", "`a` follows the host `10.0.0.1`"},
           {"slots=2", "`slots=2` is not a host's name"},
           {"-v", "`-v` is not a host's name"},
           {"a slots=2\na", "hosts:2: a is listed twice"},
           {"pi[4-1]", "not a range"},
           {"pi[1-4000000000]", "more than 100000 hosts"},
           {"# none\n", "names no host"},
           {std::string("\xFF\xFEp\0i\0", 6), "Save it as UTF-8"},
       }) {
    EXPECT_THAT(hosts_in(text), HasSubstr(words));
  }
}

TEST(Hosts, TheStrongestListPicksAndTheOthersStillDescribe) {
  const TemporaryFolder folder;
  const Path file = folder.write("hosts", "a cpus=8\nb slots=2 cpus=4\n");
  Settings settings;
  settings.add("host-file", {file, "muster.toml:1: host-file"});
  settings.add("hosts", {"b slots=3 memory=1G", "muster.toml:2: hosts"});
  settings.add("hosts", {"c", "muster.toml:2: hosts"});
  EXPECT_EQ(hosts_of(settings), "b/3/4/1 c");

  settings.add("host-file", {file, "--host-file"});
  EXPECT_EQ(hosts_of(settings), "a/0/8/0 b/2/4/0");

  settings.add("hosts", {"B,d", "--hosts"});
  EXPECT_EQ(hosts_of(settings), "B/3/4/1 d");
}

RC_GTEST_PROP(HostsProperty, NoTextGivesANameThatAShellOrSshWouldMisread, ()) {
  const auto text = *rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab1-[],;= \t\"'$`:@\n")));
  Job job;
  if (!set_hosts(settings_of({{"hosts", text.substr(0, 12)}}), job)) return;
  RC_ASSERT(job.hosts_size() > 0);
  for (const std::string& host : job.hosts()) {
    RC_ASSERT(!host.empty());
    RC_ASSERT(!host.starts_with('-'));
    RC_ASSERT(host.find_first_of(" \t\n\"'$`;,=") == std::string::npos);
  }
}

}  // namespace
}  // namespace muster::testing
