// What the monitor made of each divergence. A replay cannot find that out again, since it has no
// sockets to ask for their peers.
#pragma once

#include "ghumvee/formats/recording/reader.h"

namespace tandem::recording {

// It needs the backtraces.
Explanation explanation_of(const report::Divergence& divergence);

// From a record of Type::Divergence. The first recordings have none, and then this does nothing.
void add_explanation(const Record& record, report::Divergence& divergence);

// Followers part again at a record before the note on that, so this reads ahead in the file. A pipe
// cannot be read twice.
void add_explanation_ahead(const std::string& path, const Record& parting,
                           report::Divergence& divergence);

}  // namespace tandem::recording
