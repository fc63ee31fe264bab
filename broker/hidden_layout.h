// Where the monitor's own memory lies in a replica.
#pragma once

#include <cstdint>

#include "broker/window.h"

namespace tandem::broker {

inline constexpr uint64_t kKiB = 1ULL << 10U;
inline constexpr uint64_t kMiB = 1ULL << 20U;
inline constexpr uint64_t kGiB = 1ULL << 30U;

// The hidden region lies somewhere in this zone. The whole zone is refused to the program, so that
// refusals do not tell where.
inline constexpr Span kHiddenZone{0x4400'0000'0000, 0x1000'0000'0000};
inline constexpr uint64_t kHiddenBytes = 64 * kGiB;

// IP-MON's code and the tasks' cells take the start of each window.
inline constexpr uint64_t kMonitorWindowBytes = kGiB;
// Where a courier has its code and stack. No replica has anything there.
inline constexpr Span kCourierImage{kMonitorWindowBytes - 2 * kMiB, kMiB};

constexpr bool belongs_to_monitor(Window window, Span span) {
  return kHiddenZone.overlaps(span) || Span{window.base, kMonitorWindowBytes}.overlaps(span);
}

// Offsets into the hidden region. Only what is in use is mapped.
namespace hidden {

// ProcessState, then the next four, then the epoll shadow.
inline constexpr uint64_t kProcess = 0;
inline constexpr uint64_t kPromises = 60 * kKiB;
inline constexpr uint64_t kOwnPorts = 62 * kKiB;
inline constexpr uint64_t kStackNotes = 64 * kKiB;
inline constexpr uint64_t kFileMap = 1152 * kKiB;
inline constexpr uint64_t kFileMapEntryBytes = 16;
inline constexpr uint64_t kEpollShadowBytesPerFd = 56;
inline constexpr uint64_t kVdso = kGiB - 16 * kMiB;  // The kernel's own.
inline constexpr uint64_t kDomain = kGiB;            // DomainState, then the ring.
inline constexpr uint64_t kPost = 3 * kGiB;          // See broker/post.h.
inline constexpr Span kSpills{4 * kGiB, 28 * kGiB};  // For calls too large for a slot.
inline constexpr uint64_t kSlots = 32 * kGiB;        // One for each task.
inline constexpr uint64_t kLanes = 36 * kGiB;  // With parallel threads; see broker/clock_table.h.

// A slot: an unmapped page, the stack, TaskState, scratch memory, an unmapped page.
inline constexpr uint64_t kSlotBytes = 512 * kKiB;
inline constexpr Span kSlotMapping{kPageBytes, kSlotBytes - 2 * kPageBytes};
inline constexpr uint64_t kSlotTask = 60 * kKiB;
inline constexpr Span kSlotScratch{64 * kKiB, kSlotMapping.end() - 64 * kKiB};

}  // namespace hidden
}  // namespace tandem::broker
