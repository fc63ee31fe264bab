// The couriers of a domain's processes take turns, and none waits for a hand-over in vain.
#include "ipmon/lead/promises.h"

#include <gtest/gtest.h>

#include "tests/unit/ipmon/hosted.h"

namespace tandem::ipmon {
namespace {

TEST(Promises, AHandOverIsFinishedBeforeTheNextTakesItsPlace) {
  HostedDomain domain;
  const Context leader = domain.add_task(HostedDomain::kLeader);
  FileMap files(leader);
  Promises promises(leader, files);
  const OutboxWriter outbox(leader);
  const broker::Post post(leader.hidden<std::byte>(broker::hidden::kPost), 1);
  broker::HandOvers& hand_overs = leader.domain.hand_overs;

  outbox.put({{.action = broker::Action::Send}});
  ASSERT_TRUE(promises.hand_over());
  EXPECT_EQ(hand_overs.done, 0);
  // The courier loses its core just after it has delivered, and another process hands over.
  post.ledger().channels[0].delivered = outbox.head();
  ++hand_overs.latest;

  promises.note_hand_overs();
  outbox.put({{.action = broker::Action::Send}});
  ASSERT_TRUE(promises.hand_over());
  EXPECT_EQ(outbox.bells().handed_over.load().number, 3);
  EXPECT_EQ(outbox.bells().comes_after, 2);
  EXPECT_EQ(hand_overs.done, 1);
}

}  // namespace
}  // namespace tandem::ipmon
