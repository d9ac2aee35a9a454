#include <rapidcheck/gtest.h>

#include <set>

#include "agent/line_splitter.hpp"
#include "agent/network.hpp"
#include "support/support.hpp"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;

std::vector<std::string> lines_of(const std::vector<std::string>& pieces) {
  std::vector<std::string> lines;
  const auto take = [&](std::string line) { lines.push_back(std::move(line)); };
  LineSplitter splitter;
  for (const auto& piece : pieces) splitter.feed(piece, take);
  splitter.finish(take);
  return lines;
}

TEST(LineSplitter, ShowsWhatATerminalWould) {
  EXPECT_THAT(lines_of({"dos\r\n\n 1%\r 2%\r\n1/2\b\b\b\r2/2\n\xff end"}),
              ElementsAre("dos", "", " 2%", "2/2", "\xff end"));
}

TEST(LineSplitter, ALongLineComesInPieces) {
  const std::string full(LineSplitter::longest_line, 'x');
  EXPECT_THAT(lines_of({full + "\n" + full + "y"}), ElementsAre(full, full, "y"));
}

TEST(LineSplitter, OffersAnUnfinishedLineOnce) {
  LineSplitter splitter;
  splitter.feed("\r10%\r20%", [](const std::string&) { FAIL(); });
  EXPECT_EQ(splitter.unfinished(), "20%");
  EXPECT_EQ(splitter.unfinished(), std::nullopt);
}

RC_GTEST_PROP(LineSplitterProperty, HowThePipeCutsTheOutputDoesNotMatter, ()) {
  const auto piece = rc::gen::container<std::string>(rc::gen::element('a', 'b', '\n', '\r', '\b'));
  const auto pieces = *rc::gen::container<std::vector<std::string>>(piece);
  std::string whole;
  for (const auto& next : pieces) whole += next;
  RC_ASSERT(lines_of(pieces) == lines_of({whole}));
}

TEST(Ports, TwoAgentsNeverGetTheSame) {
  std::set<uint16_t> numbers;
  std::vector<std::vector<ReservedPort>> held;
  // With this many, unlocked ranges would overlap in all but one run in a million.
  for (int agent = 0; agent < 800; ++agent) numbers.insert(held.emplace_back(must(reserve_ports(1))).front().number);
  EXPECT_EQ(numbers.size(), held.size());
}

TEST(Ports, FindsTheInterfaceOfAnAddress) {
  EXPECT_EQ(interface_of("127.0.0.1"), "lo");
  EXPECT_EQ(interface_of("203.0.113.9"), "");
}

}  // namespace
}  // namespace muster::testing
