// The latest recorded time, for a build that reads a clock by another call or more often.
#pragma once

#include <ctime>

#include "ghumvee/formats/recording/format.h"
#include "policies/rules/call.h"

namespace tandem::replay {

class RecordedTime {
 public:
  void note(const rules::Call& call, int64_t result, recording::ByteView outputs);
  // Null unless the call reads a clock whose kind the recording has shown.
  [[nodiscard]] std::optional<rules::Result> answer(const rules::Call& call) const;

 private:
  std::array<std::optional<timespec>, 2> latest_;  // The wall clock, and the steady one.
};

}  // namespace tandem::replay
