#include "base/own_binary.hpp"
#include "engine/ssh/binary.hpp"
#include "support/foreign.hpp"

namespace muster::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

TEST(SshBinary, EachHostGetsOneOfItsArchitectureAndOurVersion) {
  const TemporaryFolder folder;
  const std::string other(other_architecture.name);
  const auto find = [&](std::string_view machine) {
    return ssh::find_binary("pi", "Linux", std::string(machine), folder.path());
  };
  EXPECT_EQ(must(find(own_architecture.name)).path, own_binary);
  EXPECT_THAT(complaint(find("armv7l")), HasSubstr("pi runs Linux on armv7l"));
  EXPECT_THAT(complaint(find(other)), AllOf(HasSubstr("pi is " + other), HasSubstr("does not exist")));

  const Path path = folder.write("muster-" + other, must(read_file(own_binary)));
  EXPECT_THAT(complaint(find(other)), HasSubstr("is no program for " + other));
  folder.write(path, disguised("/bin/sh"));
  EXPECT_THAT(complaint(find(other)), HasSubstr("another version"));
  folder.write(path, disguised(own_binary));
  const ssh::Binary binary = must(find(other));
  EXPECT_EQ(binary.path, path);
  EXPECT_NE(binary.hash, must(own_binary_hash()));
}

}  // namespace
}  // namespace muster::testing
