// Recorded calls, for comparing across runs and builds.
#pragma once

#include "ghumvee/formats/recording/reader.h"
#include "policies/rules/call.h"

namespace tandem::recording {

// Of an Enter record. Throws Error if it is malformed.
rules::Call call_in(const Record& enter);

// Zeroes what differs from run to run without meaning anything: addresses, pids, epoll cookies and
// the environment.
rules::Call without_addresses(rules::Call call);

// The first path or name that it has, or nothing.
std::string path_in(const rules::Call& call);

}  // namespace tandem::recording
