// Earlier releases captured some calls in another form, and their recordings must still replay.
#pragma once

#include "ghumvee/formats/recording/reader.h"

namespace tandem::replay {

// Whether an Enter record holds this payload, in today's form or in an earlier one.
bool is_as_recorded(const recording::Bytes& payload, const recording::Record& enter);

}  // namespace tandem::replay
