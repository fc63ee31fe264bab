// The leader's part in a call: route it, publish it, run it, publish the result.
#pragma once

#include "broker/capture.h"
#include "broker/record.h"
#include "ipmon/base/context.h"

namespace tandem::ipmon {

// Followers do their share of these calls at the Result record, so it must come next. After an
// munmap they may not stop in ghumvee, and only that record shows that the memory is gone.
inline bool shares_work_at_result(const Row& row) {
  return row.act == Act::EpollControl || row.act == Act::ChangeWord || row.act == Act::Unmap ||
         row.call_class == broker::Class::Advice;
}

void start_leading(const Context& context);
Outcome lead(const Context& context, broker::Capture& call);
Outcome lead_without_modes(const Context& context, broker::Capture& call);
// For a call that a former leader has entered.
Outcome conclude(const Context& context, broker::Capture& call, const broker::RecordHeader& enter,
                 int64_t result);

}  // namespace tandem::ipmon
