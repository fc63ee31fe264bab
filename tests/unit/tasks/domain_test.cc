// ghumvee looks at a stream while its replicas go on.
#include "ghumvee/core/tasks/domain.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <thread>

#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::tasks {
namespace {

constexpr uint64_t kRingBytes = 256;
constexpr uint32_t kFollower = 1;

struct Stream : testing::Test {
  static UniqueFd make_memory() {
    UniqueFd memory(memfd_create("domain", MFD_CLOEXEC));
    EXPECT_EQ(ftruncate(memory.get(), broker::kDomainStateBytes + broker::kPageBytes), 0);
    return memory;
  }

  report::Stats stats;
  Domain domain{make_memory(), kRingBytes, 1U << kFollower, stats};
  broker::FollowerState& follower = domain.state().follower.at(kFollower);
};

// Task 1 never has the record at the cursor. Its number only fills those that have been passed.
TEST_F(Stream, NeverShowsARecordThatTheFollowerHasLeft) {
  const broker::Ring ring{reinterpret_cast<std::byte*>(&domain.state()) + broker::kDomainStateBytes,
                          kRingBytes};
  std::atomic<bool> is_over = false;
  const std::jthread replicas([&] {
    for (uint64_t at = 0; at < 2'000'000 * broker::kRecordAlignment;
         at += broker::kRecordAlignment) {
      std::atomic_ref(ring.header_at(at)->task).store(2);
      domain.state().head = at + broker::kRecordAlignment;
      follower.cursor = at + broker::kRecordAlignment;
      std::atomic_ref(ring.header_at(at)->task).store(1);
    }
    is_over = true;
  });
  while (!is_over) {
    if (const std::optional<StreamRecord> next = domain.next_record(kFollower)) {
      ASSERT_EQ(next->header.task, 2);
    }
  }
}

TEST_F(Stream, AwaitsACallOnlyAtItsEnd) {
  EXPECT_FALSE(domain.awaits_call(kFollower));
  follower.awaits_call = 1;
  EXPECT_TRUE(domain.awaits_call(kFollower));
  domain.state().head = broker::kRecordAlignment;
  EXPECT_FALSE(domain.awaits_call(kFollower));
  follower.cursor = broker::kRecordAlignment;
  EXPECT_FALSE(domain.awaits_call(kFollower));
}

// Each payload ends like a record that comes just before the next one.
TEST(History, IsNotMisledByPayloadsThatLookLikeRecords) {
  report::Stats stats;
  Domain domain(Stream::make_memory(), broker::kPageBytes, 0, stats);
  for (uint32_t sequence = 0; sequence < 100; ++sequence) {
    std::array<broker::RecordHeader, 3> forged{};
    forged.back() = {.sequence = domain.state().sequence, .task = 9};
    domain.append_for_all({.task = 1}, std::as_bytes(std::span(forged)));

    const std::vector<RecordView> records = domain.history(domain.head(), broker::kPageBytes - 64);
    ASSERT_GE(records.size(), std::min(sequence + 1, 30U));
    for (const RecordView& record : std::span(records).subspan(1)) ASSERT_EQ(record.header.task, 1);
    ASSERT_EQ(records.back().header.sequence, sequence);
  }
}

}  // namespace
}  // namespace tandem::tasks
