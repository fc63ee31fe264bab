// One task has the turn at a time, and no task keeps it from the others while it is in the kernel.
#include "ipmon/stream/turn.h"

#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "tests/unit/ipmon/hosted.h"

namespace tandem::ipmon {
namespace {

TEST(Turn, HasOneHolderWhateverTheTasksDo) {
  constexpr int kTasks = 4;
  constexpr int kSteps = 2000;
  HostedDomain domain;
  std::atomic<int> holders = 0;
  int steps = 0;
  const auto work = [&](const Context& context) {
    std::mt19937 random(context.task.id);
    Turn turn(context);
    for (int step = 0; step < kSteps; ++step) {
      turn.take();
      EXPECT_EQ(holders.fetch_add(1), 0);
      ++steps;
      if (random() % 8 == 0) std::this_thread::yield();
      holders.fetch_sub(1);
      random() % 2 == 0 && step + 1 < kSteps ? turn.lend() : turn.release(random() % 2 == 0);
    }
  };
  {
    std::vector<std::jthread> threads(kTasks);
    for (std::jthread& thread : threads)
      thread = std::jthread(work, domain.add_task(HostedDomain::kLeader));
  }
  EXPECT_EQ(steps, kTasks * kSteps);
}

TEST(Turn, ThatIsLentForLongGoesToATaskThatWaits) {
  HostedDomain domain;
  const Context first = domain.add_task(HostedDomain::kLeader);
  const Context second = domain.add_task(HostedDomain::kLeader);
  Turn(first).take();
  Turn(first).lend();
  Turn(second).take();
  EXPECT_EQ(first.domain.turn & broker::turn::kHolder, second.task.id);
}

TEST(Turn, ThatIsLentForLongGoesToEachOfManyInTurn) {
  HostedDomain domain;
  const Context first = domain.add_task(HostedDomain::kLeader);
  Turn(first).take();
  Turn(first).lend();
  std::atomic<int> served = 0;
  const auto take_and_hang = [&served](const Context& context) {
    Turn(context).take();
    ++served;
    Turn(context).lend();
  };
  {
    std::vector<std::jthread> threads(6);
    for (std::jthread& thread : threads)
      thread = std::jthread(take_and_hang, domain.add_task(HostedDomain::kLeader));
  }
  EXPECT_EQ(served, 6);
  EXPECT_EQ(first.domain.turn_watcher, 0);
}

TEST(Turn, IsTakenUnderTheIdThatATaskHasGotWhileItWaited) {
  constexpr uint16_t kNewId = 9;
  HostedDomain domain;
  const Context holder = domain.add_task(HostedDomain::kLeader);
  const Context joiner = domain.add_task(HostedDomain::kLeader);
  Turn(holder).take();
  std::jthread thread([&joiner] { Turn(joiner).take(); });
  while (!Turn(holder).is_wanted()) std::this_thread::yield();
  joiner.task.id = kNewId;
  Turn(holder).release(true);
  thread.join();
  EXPECT_EQ(holder.domain.turn & broker::turn::kHolder, kNewId);
}

TEST(Turn, HasNoSliceUnlessATaskWaits) {
  HostedDomain domain;
  const Context only = domain.add_task(HostedDomain::kLeader);
  Turn turn(only);
  turn.take();
  const uint64_t much_later = ticks() + 1000 * only.process.ticks.per_ms;
  EXPECT_FALSE(turn.slice_is_over(much_later));
  only.domain.turn |= broker::turn::kContended;
  EXPECT_FALSE(turn.slice_is_over(only.domain.turn_since));
  EXPECT_TRUE(turn.slice_is_over(much_later));
}

}  // namespace
}  // namespace tandem::ipmon
