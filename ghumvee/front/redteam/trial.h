// Runs one scenario once, natively or under one policy, and judges what came of it.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "ghumvee/front/redteam/scenario.h"
#include "ghumvee/front/trials/transcript.h"

namespace tandem::redteam {

using trials::Transcript;

struct Result {
  Grade grade = Grade::Error;
  size_t calls = 0;              // How many calls had the fault's effect.
  std::string detail{};          // May hold any bytes.
  std::optional<int> evicted{};  // The evicted replica, if the others went on.
  std::string assessment{};      // Of the divergence, like the next.
  std::string signature{};
  std::chrono::duration<double> time{};
  Transcript transcript{};
};

// Shows that the fault works without tandem: the grade is then Missed, and else Skipped or Error.
Result try_natively(const Scenario& scenario, std::chrono::milliseconds time_limit);

// `options` are those of `tandem run`.
Result try_under_tandem(const Scenario& scenario, const std::vector<std::string>& options,
                        std::chrono::milliseconds time_limit);

}  // namespace tandem::redteam
