#include "cli/arguments.hpp"

#include "support/support.hpp"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Result<Invocation> parse(size_t most_operands, const std::vector<std::string>& words) {
  return parse_arguments(
      {.name = "run", .options = {job_options().begin(), job_options().end()}, .most_operands = most_operands}, words);
}

TEST(Arguments, AllFromTheProgramOnIsTheProgramsOwn) {
  const auto script =
      must(parse(passes_through, {"--workers=2", "--chief", "-e", "A=b", "x.py", "--workers", "--", "-h"}));
  EXPECT_THAT(script.operands, ElementsAre("x.py", "--workers", "--", "-h"));
  EXPECT_EQ(script.flags.text("workers"), "2");
  EXPECT_EQ(script.flags.text("env"), "A=b");
  EXPECT_TRUE(script.flags.is_on("chief"));
  EXPECT_THAT(must(parse(passes_through, {"-m", "tool", "--ps", "1"})).operands,
              ElementsAre("-m", "tool", "--ps", "1"));
  EXPECT_THAT(must(parse(passes_through, {"--", "--odd"})).operands, ElementsAre("--odd"));
}

TEST(Arguments, OtherCommandsTakeOptionsAnywhere) {
  EXPECT_EQ(must(parse(1, {"abc", "--partition", "gpu"})).flags.text("queue"), "gpu");
  EXPECT_THAT(complaint(parse(1, {"abc", "def"})), HasSubstr("`def` is one word too many"));
}

TEST(Arguments, AnOptionNeverSwallowsTheNext) {
  EXPECT_THAT(complaint(parse(passes_through, {"--queue", "--ship", "x.py"})), HasSubstr("--queue: needs a value"));
}

}  // namespace
}  // namespace muster::testing
