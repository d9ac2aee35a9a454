#include "base/units.hpp"

#include <rapidcheck/gtest.h>

#include "support/support.hpp"

namespace muster::testing {
using ::testing::HasSubstr;
using namespace std::chrono_literals;

TEST(Units, SizesAreBinaryInAnySpelling) {
  for (const char* text : {"1.5G", "1.5g", "1536M", "1536 MB", "1.5GiB", " 1.5Gi "}) {
    EXPECT_EQ(must(parse_size(text)), 1536 * mebibyte) << text;
  }
}

TEST(Units, BadSizesSayWhy) {
  EXPECT_THAT(complaint(parse_size("4096")), HasSubstr("has no unit | Write a number with K, M, G or T"));
  EXPECT_THAT(complaint(parse_size("4Q")), HasSubstr("unknown unit"));
  EXPECT_THAT(complaint(parse_size("99999999999T")), HasSubstr("too large"));
  for (const char* text : {"", "G", "-1G", "1G2", "1..5G"}) {
    EXPECT_THAT(complaint(parse_size(text)), HasSubstr("is not a size")) << text;
  }
}

TEST(Units, DurationsAddUp) {
  EXPECT_EQ(must(parse_duration("1h30m")), 90min);
  EXPECT_EQ(must(parse_duration("0.5s")), 500ms);
  EXPECT_THAT(complaint(parse_duration("30")), HasSubstr("has no unit"));
  EXPECT_THAT(complaint(parse_duration("1h30")), HasSubstr("has no unit"));
  EXPECT_THAT(complaint(parse_duration("999999d")), HasSubstr("too long"));
}

TEST(Units, FormatsForPeople) {
  EXPECT_EQ(format_size(1536 * mebibyte), "1.5G");
  EXPECT_EQ(format_size(12), "12B");
  EXPECT_EQ(format_duration(2345ms), "2.3s");
  EXPECT_EQ(format_duration(10min), "10m");
  EXPECT_EQ(format_duration(26h), "1d2h");
}

RC_GTEST_PROP(UnitsProperty, WhatIsPrintedParsesBackNearly, (uint32_t amount)) {
  const auto size = static_cast<double>(must(parse_size(format_size(amount))));
  RC_ASSERT(std::abs(size - amount) <= amount * 0.05);
  const auto time = static_cast<double>(must(parse_duration(format_duration(Duration(amount)))).count());
  RC_ASSERT(std::abs(time - amount) <= amount * 0.1);
}

}  // namespace muster::testing
