// Some replicas leave the others, or all stop.
#pragma once

#include "ghumvee/core/tasks/task.h"
#include "ghumvee/formats/report/divergence.h"

namespace tandem::tasks {

using Offenders = uint32_t;  // One bit for each replica.

inline Offenders bit_of(const Twin& twin) { return 1U << twin.replica.index; }

struct Decision {
  enum class Kind : uint8_t {
    Undecided,
    Stop,
    Evict,
    EndDomain,  // The task's domain is killed in all replicas, and the others go on.
    Excuse,     // All go on, and the followers take the result of the leader's call.
  };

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
  // Features tell what they have done about it here, once it has been reported.
  std::vector<std::function<void(const report::Divergence&)>> sequels{};
};

}  // namespace tandem::tasks
