// Prints an argument of a call as its row describes it.
#pragma once

#include <string>

#include "broker/codec.h"
#include "ghumvee/formats/report/difference.h"

namespace tandem::report {

// Anything much longer than `width` columns becomes an excerpt round `spot`.
std::string argument_text(const broker::EnteredCall& call, size_t arg, const Spot& spot,
                          size_t width);

}  // namespace tandem::report
