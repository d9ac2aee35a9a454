#include <rapidcheck/gtest.h>

#include "base/text.hpp"
#include "engine/standby/addresses.hpp"
#include "engine/standby/ledger.hpp"
#include "support/jobs.hpp"

namespace muster::testing {
namespace {

using namespace standby;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Capacity room_for(uint32_t count) {
  Capacity capacity;
  capacity.mutable_resources()->set_cpus(count);
  return capacity;
}

std::optional<std::vector<uint32_t>> place(const std::vector<uint32_t>& sizes, const std::vector<uint32_t>& hosts) {
  std::vector<Slot> slots;
  std::vector<Room> rooms;
  std::ranges::for_each(sizes, [&](uint32_t size) { slots.push_back({{0}, room_for(size).resources()}); });
  std::ranges::for_each(hosts, [&](uint32_t size) { rooms.emplace_back(room_for(size)); });
  return place_slots(slots, rooms);
}

TEST(Placement, HostsFillInStepAndNeighboursStayTogether) {
  EXPECT_THAT(*place({1, 1}, {16, 4}), ElementsAre(0, 1));
  EXPECT_THAT(*place({1, 1, 1, 1, 1}, {4, 16}), ElementsAre(0, 1, 1, 1, 1));
  EXPECT_THAT(*place({1, 8}, {8, 4}), ElementsAre(1, 0));
}

TEST(Placement, WhatCannotBeSpreadIsPacked) {
  EXPECT_THAT(*place({3, 3, 2, 2, 2}, {6, 6}), ElementsAre(0, 0, 1, 1, 1));
}

RC_GTEST_PROP(PlacementProperty, NoHostIsOverfilledAndEqualSlotsFitIfTheyCan, ()) {
  const auto hosts = *rc::gen::container<std::vector<uint32_t>>(4, rc::gen::inRange(1U, 17U));
  const auto kinds = *rc::gen::inRange(1U, 4U);
  const auto sizes =
      *rc::gen::container<std::vector<uint32_t>>(*rc::gen::inRange(1, 12), rc::gen::inRange(2U, 2U + kinds));
  const auto placement = place(sizes, hosts);
  size_t pairs = 0;
  for (const uint32_t host : hosts) pairs += host / 2;
  if (kinds == 1) RC_ASSERT(placement.has_value() == (sizes.size() <= pairs));
  std::vector<uint32_t> used(hosts.size());
  for (size_t slot = 0; placement && slot < sizes.size(); ++slot) {
    const uint32_t host = (*placement)[slot];
    used[host] += sizes[slot];
    RC_ASSERT(used[host] <= hosts[host]);
  }
}

TEST(Subnet, HoldsWhatSharesItsBits) {
  const Subnet subnet = must(Subnet::parse("10.1.16.0/20"));
  EXPECT_TRUE(subnet.holds("10.1.31.255"));
  EXPECT_FALSE(subnet.holds("10.1.32.0"));
  EXPECT_FALSE(subnet.holds("a01:1000::"));
  EXPECT_TRUE(must(Subnet::parse("fd00::/8")).holds("fd12::1"));
  for (const char* text : {"eth0", "10.0.0.0/33", "10.0.0/8", "10.0.0.0/"}) EXPECT_FALSE(Subnet::parse(text)) << text;
}

// Two workers of one core start out on the hosts a and b.
class StandbyLedger : public ::testing::Test {
 protected:
  void open(const std::vector<uint32_t>& sizes, const std::vector<std::string>& addresses = {"fast", "slow"}) {
    Roll roll;
    for (char name = 'a'; const uint32_t size : sizes) {
      Roll::Post& post = *roll.add_posts();
      post.set_host(std::string(1, name++));
      *post.mutable_capacity() = room_for(size);
    }
    for (const uint32_t host : {0, 1}) roll.add_placement(host);
    ledger.emplace(
        job_of({{"workers", "2"}}), roll, addresses,
        Pool::Events{
            .granted = [this](AllocationId id, const std::string& host) { told.push_back(fmt("{} on {}", id, host)); },
            .lost = [this](AllocationId id, const Error& why) { told.push_back(fmt("{} lost: {}", id, why.message)); },
            .waiting = [this](const std::string& reason) { waiting = reason; },
            .failed = [this](const Error& error) { told.push_back(error.message); }},
        terms);
    request(1);
    request(2);
  }

  void run_on(const std::vector<uint32_t>& sizes) {
    open(sizes);
    for (uint32_t number = 0; number < sizes.size(); ++number) ledger->hear(report(number));
    ASSERT_THAT(news(), ElementsAre("1 on a", "2 on b"));
  }

  static ToPool report(uint32_t number, const std::vector<std::string>& reached = {"fast", "slow"}) {
    ToPool report;
    report.set_number(number);
    report.mutable_reached()->Assign(reached.begin(), reached.end());
    return report;
  }

  void request(AllocationId id) { ledger->request(id, room_for(1).resources(), fmt("ticket {}", id)); }
  std::vector<std::string> news() { return std::exchange(told, {}); }

  standby::Terms terms;
  std::optional<Ledger> ledger;
  std::vector<std::string> told;
  std::string waiting;
};

TEST_F(StandbyLedger, NothingStartsUntilAllReachOneAddress) {
  open({1, 1});
  ledger->hear(report(0));
  EXPECT_THAT(news(), IsEmpty());
  EXPECT_EQ(waiting, "no word from b");

  ledger->hear(report(1, {"slow"}));
  EXPECT_THAT(news(), ElementsAre("1 on a", "2 on b"));
  EXPECT_EQ(ledger->orders(0).address(), "slow");
  EXPECT_EQ(ledger->orders(1).tickets().size(), 1);
  EXPECT_EQ(ledger->orders(1).tickets().at(2), "ticket 2");
  EXPECT_EQ(waiting, "");
}

TEST_F(StandbyLedger, AnEngineThatCanIsAskedForAnotherStandbyOnlyWhenOneIsNeeded) {
  terms.recruit = [this](uint32_t number) { told.push_back(fmt("recruit {}", number)); };
  run_on({1, 1});
  ledger->write_off(1, {"it ended"});
  EXPECT_THAT(news(), ElementsAre("2 lost: it ended"));

  request(3);
  ledger->write_off(1, {"it ended"});
  EXPECT_THAT(news(), ElementsAre("recruit 2"));

  ToPool recruit = report(2);
  recruit.set_host("c");
  ledger->hear(recruit);
  EXPECT_THAT(news(), ElementsAre("3 on c"));
}

TEST_F(StandbyLedger, StandbysThatNeverCameAreReplacedAndBringTheAddress) {
  terms.recruit = [this](uint32_t number) { told.push_back(fmt("recruit {}", number)); };
  open({1, 1}, {});
  for (const uint32_t number : {0, 1}) ledger->write_off(number, {"it ended"});
  EXPECT_THAT(news(), ElementsAre("recruit 2", "recruit 3"));

  for (const uint32_t number : {2, 3}) ledger->hear(report(number, {"late"}));
  EXPECT_THAT(news(), ElementsAre("1 on ", "2 on "));
  EXPECT_EQ(ledger->orders(3).address(), "late");
}

TEST_F(StandbyLedger, HostsWithNoAddressInCommonFailOnceAllIsTried) {
  open({1, 1});
  ToPool unsure = report(1, {"slow"});
  unsure.set_still_dialling(true);
  ledger->hear(report(0, {"fast"}));
  ledger->hear(unsure);
  EXPECT_THAT(news(), IsEmpty());

  ledger->hear(report(1, {"slow"}));
  EXPECT_THAT(news(), ElementsAre(HasSubstr("a reaches fast; b reaches slow")));
}

TEST_F(StandbyLedger, AnEndedAgentIsLostOnceAndReplacedOnItsHost) {
  run_on({4, 1});
  ToPool ended = report(1);
  (*ended.mutable_ended())[2].set_message("killed");
  ledger->hear(ended);
  request(3);
  ledger->hear(ended);
  EXPECT_THAT(news(), ElementsAre("2 lost: killed", "3 on b"));
  EXPECT_FALSE(ledger->orders(1).tickets().contains(2));
}

TEST_F(StandbyLedger, ABrokenLinkLosesNothingAndItsHostIsWaitedFor) {
  run_on({1, 1});
  ledger->part(1);
  EXPECT_TRUE(ledger->orders(1).tickets().contains(2));
  ledger->release(2);
  request(3);
  EXPECT_THAT(news(), IsEmpty());

  ledger->hear(report(1));
  EXPECT_THAT(news(), ElementsAre("3 on b"));
}

TEST_F(StandbyLedger, ASpareTakesOverFromASilentHostWhichIsNotTakenBack) {
  run_on({2, 1, 1});
  ledger->give_up(1, std::chrono::seconds(60));
  request(3);
  EXPECT_THAT(news(), ElementsAre(HasSubstr("2 lost: its node has not answered"), "3 on c"));
  EXPECT_FALSE(ledger->hear(report(1)));
  EXPECT_FALSE(ledger->hear(report(3)));
}

TEST_F(StandbyLedger, WithoutRoomElsewhereALostHostEndsTheJob) {
  run_on({1, 1});
  ToPool leaving = report(1);
  leaving.set_leaving(true);
  ledger->hear(leaving);
  request(3);
  EXPECT_THAT(news(), ElementsAre(HasSubstr("2 lost"), "b is gone, and no other host has room for 1 core"));
}

}  // namespace
}  // namespace muster::testing
