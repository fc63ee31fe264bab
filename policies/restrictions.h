// What no policy can change.
#pragma once

#include <string_view>

#include "broker/route.h"

namespace tandem::policies {

// Why this row never takes an in-process route, as the end of "because ...". Empty if it can.
std::string_view why_not_in_process(const broker::Row& row);

inline bool can_run_in_process(const broker::Row& row) { return why_not_in_process(row).empty(); }

constexpr bool is_in_process(broker::Route route) { return route < broker::Route::Lockstep; }

// It reads or writes through a descriptor. On a file of procfs such a call reaches around IP-MON's
// protection key, so there it never runs in process.
bool moves_bytes(const broker::Row& row);
inline constexpr std::string_view kProcfsReason = "the files of procfs expose the replicas' memory";

// `wanted`, or the nearest stricter route that this row can take on this kind of descriptor.
broker::Route permitted_route(const broker::Row& row, broker::FdKind kind, broker::Route wanted);

}  // namespace tandem::policies
