// An outbox is a queue that takes what fits, and never overwrites a parcel that has not left.
#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "ipmon/stream/outbox_writer.h"
#include "tests/unit/ipmon/hosted.h"

namespace tandem::ipmon {
namespace {

broker::Parcel parcel_with(const std::string& bytes) {
  return {{.action = broker::Action::Send, .data_bytes = static_cast<uint32_t>(bytes.size())},
          reinterpret_cast<const std::byte*>(bytes.data())};
}

TEST(Outbox, IsAQueueOfBoundedSize) {
  HostedDomain domain;
  const Context leader = domain.add_task(HostedDomain::kLeader);
  const OutboxWriter outbox(leader);
  const broker::Post post(leader.hidden<std::byte>(broker::hidden::kPost), 1);
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed, cert-msc*)
  std::deque<std::string> model;
  uint64_t used = 0;
  for (int step = 0; step < 5000; ++step) {
    const std::string bytes(random() % (random() % 8 == 0 ? broker::kMostCarriedBytes : 500),
                            static_cast<char>(step));
    const broker::Parcel parcel = parcel_with(bytes);
    ASSERT_EQ(outbox.has_room(parcel), used + parcel.label.stride() <= broker::Outbox::kCapacity);
    if (outbox.has_room(parcel) && (model.empty() || random() % 3 != 0)) {
      outbox.put(parcel);
      model.push_back(bytes);
      used += parcel.label.stride();
      continue;
    }
    const broker::Label oldest = parcel_with(model.front()).label;
    const std::byte* found = post.outbox(HostedDomain::kLeader, 0).at(outbox.delivered());
    ASSERT_EQ(std::memcmp(found, &oldest, sizeof oldest), 0);
    ASSERT_EQ(std::memcmp(found + sizeof oldest, model.front().data(), oldest.data_bytes), 0);
    post.ledger().channels[0].delivered += oldest.stride();
    used -= oldest.stride();
    model.pop_front();
  }
  EXPECT_EQ(outbox.head() - outbox.delivered(), used);
}

TEST(Outbox, AsksGhumveeForACourierThatHasBeenRecalled) {
  HostedDomain domain;
  const Context leader = domain.add_task(HostedDomain::kLeader);
  const OutboxWriter outbox(leader);
  outbox.put(parcel_with("late"));
  EXPECT_THROW(outbox.await(outbox.head()), Requested);
  EXPECT_EQ(leader.task.request, broker::Request::Courier);
}

}  // namespace
}  // namespace tandem::ipmon
