// Argument capture and the delivery of results, for every row.
#include "broker/call_table.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/broker/capture_trial.h"

void tandem::fuzz::try_input(std::span<const uint8_t> input) {
  if (input.size() < 2) return;
  broker::try_capture((input[0] | input[1] << 8U) % broker::rows().size(), input.subspan(2));
}
