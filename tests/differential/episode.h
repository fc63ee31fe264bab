// Some calls of a few rows, one after another, in a process and a scene of their own.
#pragma once

#include "tests/differential/recipe.h"

namespace tandem::differential {

struct Subject {
  const broker::Row* row;
  Recipe recipe;
};

// Gives a line for each call, and then says what has become of the scene.
std::string run_episode(const std::vector<const Subject*>& subjects, Dice dice, Arena& arena,
                        long least_alarm_ms);

// Once, before the first episode.
void catch_signals();

}  // namespace tandem::differential
