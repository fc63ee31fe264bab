// IP-MON's code, which is built into tandem.
#pragma once

#include <cstdint>

#include "broker/window.h"
#include "ghumvee/platform/image/bytes.h"

namespace tandem::space {

// Offsets of the labels in ipmon/gate/entry.S.
struct IpmonLabels {
  uint64_t gate, start;
  uint64_t fast_test, fast_site, fast_abort;
  uint64_t lockstep_site, request_site, stop, stop_site;
  uint64_t copy_access, probe_access, copy_end;
  uint64_t size;
  broker::Span code;  // The pages that must be executable.
};
const IpmonLabels& ipmon_labels();

// Ready to run at `base`. The code is the only place that holds the hidden region's address.
image::Bytes ipmon_code(uint64_t base, uint64_t hidden_base, bool uses_key);

}  // namespace tandem::space
