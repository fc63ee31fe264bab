// Some replicas leave the others, or all stop.
#pragma once

#include "ghumvee/core/tasks/task.h"
#include "ghumvee/formats/report/divergence.h"

namespace tandem::tasks {

using Offenders = uint32_t;  // One bit for each replica.

inline Offenders bit_of(const Twin& twin) { return 1U << twin.replica.index; }

struct Decision {
  enum class Kind : uint8_t { Undecided, Stop, Evict };

  Kind kind = Kind::Stop;
  Offenders evicted = 0;
  bool voids_stream =
      false;  // The leader has gone on from where they parted, which does not count.
};

struct Parting {
  Decision decision;
  std::string cause;
  Offenders offenders = 0;
  std::optional<report::Divergence> divergence{};  // None if the operator has asked for it.
};

}  // namespace tandem::tasks
