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

// It may hold more than were added.
class FileSet {
 public:
  [[nodiscard]] bool empty() const { return !has_any_; }
  [[nodiscard]] bool holds(uint16_t hash) const { return (word_for(hash) >> hash % 64 & 1U) != 0; }
  void add(uint16_t hash) {
    words_[hash / 64 % words_.size()] |= uint64_t{1} << hash % 64;
    has_any_ = true;
  }

 private:
  [[nodiscard]] uint64_t word_for(uint16_t hash) const { return words_[hash / 64 % words_.size()]; }

  std::array<uint64_t, 16> words_;
  bool has_any_;
};

// The items follow it.
struct DeferredQueue {
  [[nodiscard]] DeferredProgress& progress() { return steps[step % 2]; }

  uint64_t used;
  uint64_t agreed_at;  // The position in the stream that followers must reach.
  uint64_t since;
  FileSet appended_files;
  std::array<DeferredProgress, 2> steps;  // The next is prepared beside the present one.
  uint32_t step;
  uint32_t batch;
  bool may_come_back;  // Through a socket pair, whose other end the program may read.
  bool closes_socket;
  bool has_more_events;  // The last epoll_wait had no room to spare.
};

}  // namespace tandem::broker
