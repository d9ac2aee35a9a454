#include <rapidcheck/gtest.h>

#include "coordinator/rig.hpp"

namespace muster::testing {
namespace {

std::string excerpt_of(const std::string& last_words) {
  return find_root_cause(std::vector{exit_of(0, 1, last_words)}).value().cause.excerpt();
}

TEST(Diagnosis, TheExcerptIsTheTracebackWithoutWhatSurroundsIt) {
  EXPECT_EQ(excerpt_of("warning\n[rank1]: Traceback (most recent call last):\n[rank1]: KeyError: 1\n"
                       "Exception ignored in: <function f>\nTraceback (most recent call last):\nTypeError\n"),
            "[rank1]: Traceback (most recent call last):\n[rank1]: KeyError: 1");
}

TEST(Diagnosis, WithoutATracebackItIsTheLastLines) {
  EXPECT_EQ(excerpt_of("0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n"), "1\n2\n3\n4\n5\n6\n7\n8\n9\n10");
  EXPECT_EQ(excerpt_of(""), "");
}

TEST(Diagnosis, ATracebackThatOurSignalCausedIsNotTheCause) {
  const auto interrupted = exit_of(1, 1, "Traceback (most recent call last):\nSignalException", true);
  EXPECT_EQ(find_root_cause(std::vector{interrupted, exit_of(0, 3)}).value().exit_code, 3);
  EXPECT_FALSE(find_root_cause(std::vector{exit_of(0, 0), interrupted}));
}

TEST(Diagnosis, KerasFitUnderParameterServersIsExplained) {
  for (const std::string ending : {"AttributeError: module 'keras.utils' has no attribute 'experimental'",
                                   "File /keras/src/trainer.py\nNotImplementedError: use create_per_worker_dataset"}) {
    const auto found = find_root_cause(std::vector{exit_of(0, 1, "Traceback (most recent call last):\n" + ending)});
    EXPECT_TRUE(found.value().cause.hint().contains("TF_USE_LEGACY_KERAS"));
  }
}

RC_GTEST_PROP(DiagnosisProperty, TheExcerptComesFromTheTasksOwnWords, ()) {
  const auto piece =
      rc::gen::element<std::string>("\n", "x", " ", "Traceback (most recent call last):", "Exception ignored");
  std::string words;
  for (const auto& next : *rc::gen::container<std::vector<std::string>>(piece)) words += next;
  RC_ASSERT(words.contains(excerpt_of(words)));
}

}  // namespace
}  // namespace muster::testing
