#pragma once

#include "ghumvee/formats/recording/diff.h"

namespace tandem::recording {

// A rule file under which the second recording's program would follow the first's.
std::string proposed_rules(const Diff& diff);

}  // namespace tandem::recording
