#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "base/text.hpp"
#include "coordinator/spool.hpp"
#include "support/support.hpp"
#include "web/gate.hpp"
#include "web/log_index.hpp"
#include "web/usage_history.hpp"

namespace muster::web {
namespace {

using testing::must;

RC_GTEST_PROP(LogIndexProperty, FindsWhatReadingEveryLineWouldAsTheLogGrows, ()) {
  const testing::TemporaryFolder folder;
  LogIndex index(must(Spool::unnamed_file(folder.path())));
  const auto texts = rc::gen::container<std::string>(rc::gen::element('a', 'A', 'b', '\0', '\xc3'));
  const LogIndex::Filter filter{*rc::gen::element<std::optional<uint32_t>>(std::nullopt, 0U, 1U),
                                (*texts).substr(0, 2)};
  std::vector<std::string> wanted;
  for (int round = 0; round < 3; ++round) {
    Log log;
    for (const std::string& text : *rc::gen::container<std::vector<std::string>>(texts)) {
      Log::Line& line = *log.add_lines();
      line.set_text(text);
      line.set_task(*rc::gen::element(0U, 1U));
      line.set_kind(*rc::gen::element(Log::Line::OUTPUT, Log::Line::UNFINISHED, Log::Line::NOTE));
      const bool is_of_task = !filter.task || (line.task() == *filter.task && line.kind() != Log::Line::NOTE);
      if (line.kind() != Log::Line::UNFINISHED && is_of_task && to_lower(text).contains(to_lower(filter.search)))
        wanted.push_back(text);
    }
    must(index.append(log));
    const auto first = *rc::gen::element<std::optional<size_t>>(std::nullopt, 0U, 2U, 1000U);
    const auto window = must(index.read(filter, first, 5));
    RC_ASSERT(window.total == wanted.size());
    RC_ASSERT(window.first == (first ? std::min(*first, wanted.size()) : std::max<size_t>(wanted.size(), 5) - 5));
    RC_ASSERT(window.lines.size() == std::min<size_t>(5, wanted.size() - window.first));
    for (size_t place = window.first; const auto& line : window.lines) RC_ASSERT(line.text == wanted[place++]);
  }
}

Log::Usage reading(uint32_t task, int64_t at_ms, uint64_t memory) {
  Log::Usage usage;
  usage.set_task(task);
  usage.set_at_ms(at_ms);
  usage.set_memory(memory);
  usage.set_cpu_percent(50);
  return usage;
}

RC_GTEST_PROP(UsageHistoryProperty, StaysSmallAndKeepsThePeakOfMemory, ()) {
  UsageHistory history;
  const int count = *rc::gen::inRange(1, 5000);
  const int peak_at = *rc::gen::inRange(0, count);
  const int64_t gap = *rc::gen::inRange(-10, 60'000);
  for (int number = 0; number < count; ++number)
    history.add(reading(0, 1'000'000 + number * gap, number == peak_at ? 9 : 1));
  const auto series = history.series(0);
  RC_ASSERT(series.size() <= UsageHistory::most_points);
  RC_ASSERT(std::ranges::max(series, {}, &UsageHistory::Point::memory).memory == 9U);
}

TEST(UsageHistory, SumsTheTasksThatWereRunning) {
  UsageHistory history;
  for (int second = 1; second <= 10; ++second) history.add(reading(0, 1000 * second, 100));
  for (int second = 1; second <= 4; ++second) history.add(reading(1, 1000 * second + 300, 20));
  const auto series = history.series(std::nullopt);
  EXPECT_EQ(series[2].memory, 120);
  EXPECT_EQ(series[2].cpu_percent, 100);
  EXPECT_EQ(series.back().memory, 100);
  EXPECT_EQ(series.back().gpu_memory, std::nullopt);
}

TEST(Gate, AdmitsOnlyLoopbackNamesWithTheToken) {
  const auto ask = [](const std::string& host, const std::string& target) {
    return admit({.target = target, .headers = {{"host", host}, {"origin", ""}}}, "token");
  };
  for (const char* host : {"127.0.0.1:80", "LOCALHOST", "[::1]", "[::1]:8"}) EXPECT_TRUE(ask(host, "/token/")) << host;
  for (const char* host : {"", "localhost.test", "127.0.0.1.test:80", "localhost:80@a.test"})
    EXPECT_FALSE(ask(host, "/token/")) << host;
  for (const char* target : {"", "/", "/token", "/tokens/", "/?token", "/a/token/", "/token/%"})
    EXPECT_FALSE(ask("localhost", target)) << target;
  const Target target = must(ask("localhost", "/token/api/a%2Fb?search=x+y%2B"));
  EXPECT_THAT(target.path, ::testing::ElementsAre("api", "a/b"));
  EXPECT_EQ(target.query.at("search"), "x y+");
}

}  // namespace
}  // namespace muster::web
