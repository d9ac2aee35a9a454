#include <rapidcheck/gtest.h>

#include "base/loop.hpp"
#include "base/process.hpp"
#include "base/store.hpp"
#include "base/text.hpp"
#include "support/support.hpp"

namespace muster::testing {
namespace {

using ::testing::HasSubstr;

RC_GTEST_PROP(ShellQuoteProperty, TheShellReadsTheWordBack, (std::string word)) {
  std::erase(word, '\0');
  RC_ASSERT(must(capture({.arguments = {"sh", "-c", "printf %s " + shell_quote(word)}})).output == word);
}

TEST(FolderStore, RefusesANameOutsideItsFolder) {
  const TemporaryFolder folder;
  FolderStore store(folder / "store");
  EXPECT_THAT(complaint(store.put("../escaped", "x")), HasSubstr("lies outside"));
  EXPECT_THAT(complaint(store.get_all("/etc/passwd")), HasSubstr("lies outside"));
}

TEST(Loop, ADroppedWatchIsNeverCalledEvenIfItWasDue) {
  Loop loop;
  int calls = 0;
  Loop::Watch second;
  Loop::Watch first = loop.every(Duration(0), [&] {
    ++calls;
    first.reset();
    second.reset();
  });
  second = loop.after(Duration(0), [&] { calls += 10; });
  EXPECT_FALSE(loop.run_until([] { return false; }, Duration(20)));
  EXPECT_EQ(calls, 1);
}

}  // namespace
}  // namespace muster::testing
