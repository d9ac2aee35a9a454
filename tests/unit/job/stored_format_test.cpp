#include "base/stored_format.hpp"

#include "support/jobs.hpp"

namespace muster::testing {
namespace {

using ::testing::HasSubstr;

constexpr StoredFormat format{"job", 1};

TEST(StoredFormat, RefusesEveryTruncationAndEveryChangedByte) {
  const std::string whole = format.encode(job_of({{"workers", "2"}}));
  EXPECT_EQ(must(format.decode<Job>(whole, "file")).roles(0).count(), 2);
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 1;
    EXPECT_FALSE(format.decode<Job>(changed, "file")) << at;
    EXPECT_FALSE(format.decode<Job>(whole.substr(0, at), "file")) << at;
  }
}

TEST(StoredFormat, SaysThatANewerFileNeedsANewerMuster) {
  EXPECT_THAT(complaint(format.decode<Job>(StoredFormat{"job", 2}.encode(Job()), "file")), HasSubstr("newer"));
}

}  // namespace
}  // namespace muster::testing
