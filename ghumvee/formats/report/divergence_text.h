// The report on a divergence that an operator reads.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ghumvee/formats/report/divergence.h"

namespace tandem::report {

// The stable word that events use.
std::string_view name_of(Reason reason);

// Lines of plain ASCII, without a prefix.
std::vector<std::string> divergence_lines(const Divergence& divergence);

}  // namespace tandem::report
