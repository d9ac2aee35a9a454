#include "job/pythons.hpp"

#include "support/foreign.hpp"
#include "support/jobs.hpp"

namespace muster::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string own_name(own_architecture.name);
const std::string other_name(other_architecture.name);

std::string choices_of(Flags flags, const Path& folder = "/") {
  const auto choices = choose_pythons(settings_of(flags, folder));
  if (!choices) return complaint(choices);
  std::string text = choices->own ? choices->own->text : "-";
  for (const auto& [name, given] : choices->foreign) text += fmt(" {}:{}", name, given.text);
  return text;
}

TEST(Pythons, TheLastChoiceForEachArchitectureStands) {
  EXPECT_EQ(choices_of({}), "-");
  EXPECT_EQ(choices_of({{"python", other_name + "=a"}}), fmt("- {}:a", other_name));
  EXPECT_EQ(choices_of({{"python", other_name + "=a"}, {"python", "b"}, {"python", other_name + "=c"}}),
            fmt("b {}:c", other_name));
  EXPECT_EQ(choices_of({{"python", "a"}, {"python", own_name + "=b"}}), "b");
  EXPECT_EQ(choices_of({{"python", fmt("a,b,{}=c,d", other_name)}}), fmt("a,b {}:c,d", other_name));
}

TEST(Pythons, APathMayHoldAnEqualsSign) {
  const TemporaryFolder folder;
  folder.write("lr=1/pyvenv.cfg", "");
  EXPECT_EQ(choices_of({{"python", "/runs/lr=1"}}), "/runs/lr=1");
  EXPECT_EQ(choices_of({{"python", "lr=1"}}, folder.path()), "lr=1");
  EXPECT_EQ(choices_of({{"python", "lr=1/bin/python"}}, folder.path()), "lr=1/bin/python");
  EXPECT_THAT(choices_of({{"python", "arm=env"}}), AllOf(HasSubstr("no architecture `arm`"), HasSubstr("aarch64")));
  EXPECT_THAT(choices_of({{"python", "aarch64="}}), HasSubstr("needs a path"));
}

TEST(Pythons, AHostOfAnotherArchitectureNeedsOneIfTheOthersHaveOne) {
  Job job;
  EXPECT_TRUE(has_nodes_of(job, own_name));
  EXPECT_FALSE(has_nodes_of(job, other_name));
  must(add_architecture(job, "pi-1", other_name));
  EXPECT_FALSE(has_nodes_of(job, own_name));

  job.set_python("/venv/bin/python");
  must(add_architecture(job, "pc", own_name));
  EXPECT_THAT(complaint(add_architecture(job, "pi-2", other_name)),
              AllOf(HasSubstr("pi-2 is " + other_name), HasSubstr(fmt("--python {}=PATH", other_name))));
  (*job.mutable_foreign_pythons())[other_name] = "";
  must(add_architecture(job, "pi-2", other_name));
  EXPECT_THAT(job.architectures(), ElementsAre(other_name, own_name));
}

}  // namespace
}  // namespace muster::testing
