#include "agent/examination.hpp"

#include <future>

#include "agent/network.hpp"
#include "support/support.hpp"

namespace muster::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

class Peers : public ::testing::Test {
 protected:
  std::vector<ReservedPort> ports = must(reserve_ports(2));
  std::vector<Address> gang{{"127.0.0.1", ports[0].number}, {"127.0.0.1", ports[1].number}};
};

TEST_F(Peers, ReachEachOther) {
  auto other = std::async([this] { return examine_peers(gang, 1, 60s); });
  EXPECT_EQ(must(examine_peers(gang, 0, 60s)), "127.0.0.1 reaches 1 peer");
  EXPECT_TRUE(other.get());
}

TEST_F(Peers, OneThatDoesNotAnswerIsNamed) {
  const auto found = Check::parse(Check{"network", examine_peers(gang, 0, 50ms)}.line()).value();
  ASSERT_FALSE(found.outcome);
  EXPECT_THAT(found.outcome.error().message, HasSubstr(gang[1].text()));
  EXPECT_THAT(found.outcome.error().hint, HasSubstr("any TCP port"));
}

}  // namespace
}  // namespace muster::testing
