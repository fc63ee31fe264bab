// The queue of deferred calls in a leader's hidden memory. It holds no pointer that is used again,
// and is valid after every store, so a new leader can finish it.
#pragma once

#include <array>
#include <cstdint>

#include "broker/row.h"

namespace tandem::broker {

struct DeferredItem {
  uint32_t row;
  uint16_t task;
  uint64_t agreed_at;  // The end of its Enter record.
  Arguments arguments;
  uint64_t size;    // Of what it sends.
  uint64_t stored;  // Bytes that follow it in the queue.
  int64_t offset;   // For sendfile.
};

struct DeferredProgress {
  uint64_t item;   // The offset of the one that is leaving.
  uint64_t sent;   // Before the latest try,
  int64_t result;  // and what the kernel returned for that, or kRestartAlways.
};

// The items follow it.
struct DeferredQueue {
  [[nodiscard]] DeferredProgress& progress() { return steps[step % 2]; }

  uint64_t used;
  uint64_t agreed_at;  // The position in the stream that followers must reach.
  uint64_t since;
  uint64_t appended_files;                // One bit for each `file_hash % 64`.
  std::array<DeferredProgress, 2> steps;  // The next is prepared beside the present one.
  uint32_t step;
  uint32_t batch;
  bool may_come_back;  // Through a socket pair, whose other end the program may read.
};

}  // namespace tandem::broker
