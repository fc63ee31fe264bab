#include "ghumvee/features/parallel/lanes.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

namespace tandem::parallel {
namespace {

namespace lanes = broker::lanes;
using broker::ClockId;
using broker::RecordHeader;

bool is_ticket(const RecordHeader& header) {
  return header.type == broker::RecordType::Order && header.row < broker::clocks::kCount;
}

uint32_t time_of(const RecordHeader& ticket) {
  return std::bit_cast<broker::Ticket>(ticket.value).time;
}

}  // namespace

Lanes::Lanes(int memory_fd, uint64_t ring_bytes, report::Stats& stats)
    : memory_(std::make_shared<Mapping>(lanes::kBytes, memory_fd)),
      start_(memory_->bytes().data()),
      ring_bytes_(lanes::ring_bytes(ring_bytes)),
      stats_(stats) {
  // A core file of ghumvee would make the kernel allocate every page of it.
  madvise(memory_->bytes().data(), memory_->bytes().size(), MADV_DONTDUMP);
}

std::shared_ptr<Domain> Lanes::open(TaskId task, uint32_t followers, uint32_t tid) {
  highest_task_ = std::max(highest_task_, task);
  std::byte* state = start_ + lanes::state(task);
  const broker::Ring ring{start_ + lanes::ring(task), ring_bytes_};
  const std::shared_ptr<std::byte> memory(state, [whole = memory_, ring](std::byte* lane) {
    madvise(lane, broker::kDomainStateBytes, MADV_REMOVE);
    madvise(ring.bytes, ring.capacity, MADV_REMOVE);
  });
  auto lane = std::make_shared<Domain>(memory, ring, followers, stats_);
  lane->state().tasks = 1;
  lane->state().tid = tid;
  return lane;
}

void Lanes::release(uint32_t replica, ClockId clock) const {
  clock_table(replica).release(clock, replica == 0, [](std::atomic<uint32_t>& word, int count) {
    syscall(SYS_futex, &word, FUTEX_WAKE, count);
  });
}

void Lanes::release_clocks(TaskId task, uint32_t replicas) const {
  for (const uint32_t replica : broker::Bits{replicas}) {
    for (ClockId clock = 0; clock <= broker::clocks::kPersonal + highest_task_; ++clock) {
      if ((clock_table(replica).clocks.at(clock).holder & broker::turn::kHolder) == task)
        release(replica, clock);
    }
  }
}

void Lanes::bury(TaskId task, const Domain& lane, uint32_t replicas) {
  const broker::Ring ring{start_ + lanes::ring(task), ring_bytes_};
  const uint64_t head = lane.head();
  // The leader may have died between appending a ticket and counting it.
  if (const RecordHeader last = *ring.header_at(head - sizeof last); is_ticket(last)) {
    broker::Clock& clock = clock_table(0).clocks.at(last.row);
    if ((clock.holder & broker::turn::kHolder) == task && clock.time == time_of(last)) ++clock.time;
  }
  release_clocks(task, replicas);
  for (const uint32_t replica : broker::Bits{replicas & ~1U}) {
    uint64_t position = lane.cursor(replica);
    if (head - position > ring.capacity) continue;
    while (position < head) {
      const RecordHeader header = *ring.header_at(position);
      if (is_ticket(header)) orphans_.emplace(replica, header.row, time_of(header));
      position += broker::record_bytes(header.size);
    }
  }
  pass_orphans();
}

void Lanes::pass_orphans() {
  std::erase_if(orphans_, [this](const auto& orphan) {
    const auto [replica, clock, time] = orphan;
    const auto ahead = static_cast<int32_t>(time - clock_table(replica).clocks.at(clock).time);
    if (ahead == 0) release(replica, clock);
    return ahead <= 0;
  });
}

}  // namespace tandem::parallel
