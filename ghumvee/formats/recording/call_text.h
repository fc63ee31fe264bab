// Recorded calls, as data and in the manner of strace. All text is plain ASCII.
#pragma once

#include "ghumvee/formats/recording/reader.h"
#include "policies/rules/call.h"

namespace tandem::recording {

inline constexpr size_t kUsualWidth = 48;

// With the payload of its Result record, an output argument shows what the call gave.
std::vector<std::string> arguments_text(const broker::Row& row, ByteView entered, ByteView returned,
                                        size_t width);

// Such as `read(3, "abc", 4096)`.
std::string call_text(const broker::Row& row, ByteView entered, ByteView returned = {},
                      size_t width = kUsualWidth);

// "calls … where the recording has …", with long arguments cut round their first difference.
std::string contrast_text(const broker::Row& row, ByteView entered, const broker::Row& recorded_row,
                          ByteView recorded);

// Such as "3" or "-1 ENOENT (No such file or directory)".
std::string result_text(const broker::Row& row, int64_t result);

// Of an Enter record. Throws Error if it is malformed.
rules::Call call_in(const Record& enter);

// Zeroes what differs from run to run without meaning anything: addresses, pids, epoll cookies and
// the environment.
rules::Call without_addresses(rules::Call call);

// The first path or name that it has, or nothing.
std::string path_in(const rules::Call& call);

}  // namespace tandem::recording
