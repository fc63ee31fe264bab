// What each replica did at the place where some have parted, and who must go for it.
#pragma once

#include <optional>

#include "ghumvee/core/lockstep/divergence.h"

namespace tandem::lockstep {

struct Decision {
  enum class Kind : uint8_t { Undecided, Stop, Evict };

  Kind kind = Kind::Stop;
  Offenders evicted = 0;
  bool voids_stream = false;  // The leader has gone on from that place, and that does not count.
};

// With `is_overdue`, a replica that has still not come there hangs.
Decision by_majority(tasks::Task& task, Offenders offenders, bool is_overdue);
// The leader is right, unless it has crashed, hangs or is about to abort.
Decision by_survival(tasks::Task& task, Offenders offenders, bool is_overdue);

}  // namespace tandem::lockstep
