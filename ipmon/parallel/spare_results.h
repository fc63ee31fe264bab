// The results of harmless calls that one task has made in the leader, for another task that makes
// the same call in a follower.
#pragma once

#include <optional>

#include "broker/capture.h"
#include "ipmon/base/context.h"

namespace tandem::ipmon {

class SpareResults {
 public:
  explicit SpareResults(const Context& context) : context_(context) {}

  // Keeps the result of the call at this task's cursor, which the task is about to pass over.
  void keep() const;
  // Fills the outputs. `now_ms` is the time that this task has reached in the stream.
  std::optional<int64_t> take(broker::Capture& call, uint32_t now_ms) const;

 private:
  [[nodiscard]] std::optional<broker::SpareResult> read(uint16_t task, uint64_t position) const;
  [[nodiscard]] std::optional<broker::SpareResult> find_unread(const Row& row, uint64_t hash) const;

  const Context& context_;
};

}  // namespace tandem::ipmon
